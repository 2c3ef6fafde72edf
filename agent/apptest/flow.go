package apptest

import "fmt"

// Passthrough is the query that changes nothing.
const Passthrough = "select event from in into out;"

// Stdout is a sink for Relay that prints JSON lines.
const Stdout = `stdio with codec = "json", postprocessors = ["separate"] end`

// Relay returns a flow in which the connector `source` feeds the connector `sink` through the
// pipeline `job`. A connector is given as the text after `from`, such as `file with ... end`.
// more is further statements of the flow.
func Relay(source, query, sink string, more ...string) string {
	extra := ""
	for _, statement := range more {
		extra += statement + "\n"
	}
	return fmt.Sprintf(`define flow main
flow
  define connector source from %s;
  define connector sink from %s;
  define pipeline job
  pipeline
    %s
  end;
  create connector source;
  create connector sink;
  create pipeline job;
  connect /connector/source to /pipeline/job;
  connect /pipeline/job to /connector/sink;
  %s
end;
deploy flow main;
`, source, sink, query, extra)
}
