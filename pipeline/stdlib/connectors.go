package stdlib

func connectorsModule() Module {
	return Module{Doc: "Ready-made connectors.", Source: `## Lines of text from standard input and to standard output.
define connector console from stdio
with
  codec = "string",
  preprocessors = ["separate"],
  postprocessors = ["separate"]
end;

## Stops the agent when an event arrives.
define connector exit from exit;

## The agent's own metrics, as events.
define connector metrics from metrics;
`}
}
