package survey

import (
	"encoding/base64"
	"fmt"
	"strings"

	"temblor/bench/scenario"
)

// Extractors returns a job for each extractor. All read lines of text.
func Extractors() []Job {
	job := func(name, pattern string, line func(*generator, int) string, right func(int, string, string) bool) Job {
		return Job{Name: "extractor/" + name, Line: line, Query: scenario.Extracting(name + "|" + pattern + "|"), Flags: flags("-d string"), Check: each(right)}
	}
	access := (*generator).Access
	encoded := func(g *generator, n int) string { return base64.StdEncoding.EncodeToString([]byte(g.Access(n))) }
	address := func(_ *generator, n int) string { return fmt.Sprintf("10.7.%d.%d", n>>8&255, n&255) }
	moment := func(_ *generator, n int) string { return fmt.Sprintf("01/Jan/1970:01:%02d:%02d +0100", n/60%60, n%60) }
	return []Job{
		job("re", scenario.AccessPattern, access, holds("user")),
		job("dissect", `%{client} - %{user} [%{time}] "%{method} %{path} %{}" %{status} %{bytes} "%{referer}" "%{agent}"`, access, holds("user")),
		job("grok", "%{COMBINEDAPACHELOG}", access, holds("auth")),
		job("rerg", `(?P<word>[a-z]+[0-9]+)`, access, traced),
		job("glob", `* - qx* *HTTP/1.?" *`, access, always("true")),
		job("kv", "%{key}=%{val}&", numbered("id=%s&page=%[2]d&sort=price&order=asc&lang=en&cart=c%[2]d"), holds("id")),
		job("json", "", (*generator).JSON, sameJSON),
		job("influx", "", (*generator).Influx, traced),
		job("base64", "", encoded, traced),
		job("cidr", "192.168.0.0/16, 10.0.0.0/8", address, func(n int, _, out string) bool {
			return strings.Contains(out, fmt.Sprintf("[10,7,%d,%d]", n>>8&255, n&255))
		}),
		job("datetime", "%d/%b/%Y:%T %z", moment, func(n int, _, out string) bool { return out == fmt.Sprint(n%3600*1e9) }),
	}
}

// Classifier labels each 500-byte event by the first of 20 arms that matches.
func Classifier() Job {
	components := flags("lease renewed upstream closed worker index flushed token expired replica behind cart saved")
	type arm struct {
		pattern string
		matches func(in string) bool
	}
	has := func(parts ...string) func(string) bool {
		return func(in string) bool {
			for _, part := range parts {
				if !strings.Contains(in, part) {
					return false
				}
			}
			return true
		}
	}
	arms := []arm{
		{`%{level == "error", request ~= %{code >= 500}}`, has(`"level":"error"`, `"code":503`)},
		{`%{level == "error", present attempt}`, has(`"level":"error"`, `"attempt":`)},
		{`%{request ~= %{method == "DELETE", code == 404}}`, has(`"method":"DELETE"`, `"code":404`)},
		{`%{level == "warn", sampled == true}`, has(`"level":"warn"`, `"sampled":true`)},
		{`%{node ~= glob|node-00*|}`, has(`"node":"node-00`)},
		{`%{component == "cart"} when event.request.method == "POST"`, has(`"component":"cart"`, `"method":"POST"`)},
	}
	for _, c := range components {
		arms = append(arms, arm{fmt.Sprintf(`%%{component == %q}`, c), has(fmt.Sprintf(`"component":%q`, c))})
	}
	arms = append(arms, arm{"_", has()})
	var cases strings.Builder
	for i, a := range arms {
		fmt.Fprintf(&cases, "case %s => \"class-%d\"\n", a.pattern, i)
	}
	return Job{
		Name: "script/classifier", Line: (*generator).JSON, Query: scenario.Script("let event.class = match event of\n" + cases.String() + "end; event"),
		Check: each(func(n int, in, out string) bool {
			first := 0
			for !arms[first].matches(in) {
				first++
			}
			return traced(n, in, out) && scenario.Field(out, "class").Str() == fmt.Sprint("class-", first)
		}),
	}
}

func operators() []Job {
	job := func(kind, settings, before, after string) Job {
		if settings != "" {
			settings = " with " + settings + " end"
		}
		return Job{Name: "operator/" + kind, Line: (*generator).JSON, Check: each(traced), Query: fmt.Sprintf(
			"define operator o from %s%s; create operator o; %s %s", kind, settings, before, after)}
	}
	const in, out = "select event from in into o;", "select event from o into out;"
	const limited = `define script s script let $class = "all"; let $rate = 1000000000; let $dimensions = event.node; event end;
		create script s; select event from in into s; select event from s into o;`
	// Rather than lose what a busy sink would have shed, these wait.
	const pause = `method = "pause"`
	return []Job{
		Classifier(),
		job("passthrough", "", in, out),
		job("generic::counter", "", in, out),
		job("generic::batch", "count = 100", in, out),
		job("grouper::bucket", "", limited, out),
		job("qos::backpressure", pause, in, out),
		job("qos::percentile", pause, in, out),
		job("qos::roundrobin", `outputs = ["a", "b"]`, in, "select event from o/a into out; select event from o/b into out;"),
		job("debug::history", `op = "seen", name = "trail"`, in, out),
	}
}

const mean = "aggr::stats::mean(event.elapsed_ms)"

func windowed(definitions, names, groups, aggregate string) string {
	return fmt.Sprintf(`%s select {"n": aggr::stats::count(), "group": group[0], "result": %s} from in[%s] group by %s into out;`, definitions, aggregate, names, groups)
}

func window(name, kind string) string { return "define window " + name + " from " + kind + " end;" }

// WindowedMean averages small events in so many groups. Its input has a line for each, given 20,000 distinct lines.
func WindowedMean(groups int) Job {
	return Job{
		Name: fmt.Sprintf("window/mean/%d-groups", groups), Breadth: groups / 20_000, Check: counted(1, 1),
		Query: windowed(window("w", `tumbling with interval = "1h"`), "w", "event.node", mean),
		Line: func(g *generator, n int) string {
			// The stride keeps neighbours in the input apart in any table.
			return fmt.Sprintf(`{"level":"info","node":"node-%d","elapsed_ms":%d.5}`, n*7919%groups, g.IntN(900))
		},
	}
}

func windows() []Job {
	jobs := []Job{WindowedMean(1000), WindowedMean(1_000_000)}
	add := func(name, query string, least, most int) {
		jobs = append(jobs, Job{Name: name, Line: (*generator).JSON, Query: query, Check: counted(least, most)})
	}
	bySize := window("w", "tumbling with size = 100")
	for _, w := range [][2]string{
		{"size", "tumbling with size = 100"},
		{"interval", `tumbling with interval = "10ms"`},
		{"script", `tumbling with interval = 1000000 script event.request.size`},
		{"state", "tumbling state 0 script let state = state + 1; state % 100 == 0"},
	} {
		add("window/tumbling/"+w[0], windowed(window("w", w[1]), "w", "event.node", mean), 1, 1)
	}
	add("window/sliding/size", windowed(window("w", "sliding with size = 40, step = 10"), "w", "event.level", mean), 1, 5)
	add("window/sliding/interval", windowed(window("w", `sliding with interval = "40ms", step = "10ms"`), "w", "event.node", mean), 1, 4)
	add("window/chained", windowed(bySize+window("long", "tumbling with size = 10"), "w, long", "event.node", mean), 2, 2)
	add("window/group-set", windowed(bySize, "w", "set(event.node, event.level)", mean), 1, 1)
	add("window/group-each", windowed(bySize, "w", "each(event.labels)", mean), 1, 2)
	for _, aggregate := range flags("stats::sum stats::min stats::max stats::var stats::stdev stats::hdr stats::dds") {
		add("aggregate/"+aggregate, windowed(bySize, "w", "event.node", "aggr::"+aggregate+"(event.elapsed_ms)"), 1, 1)
	}
	for _, aggregate := range flags("win::first win::last win::collect_flattened win::collect_nested") {
		add("aggregate/"+aggregate, windowed(bySize, "w", "event.node", "aggr::"+aggregate+"(event)"), 1, 1)
	}
	return jobs
}
