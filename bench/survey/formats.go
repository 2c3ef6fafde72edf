package survey

import (
	"fmt"
	"slices"
	"strings"

	"temblor/bench/scenario"
)

type generator = scenario.Generator

func flags(text string) []string { return strings.Fields(text) }

// Plain moves bytes and does nothing else.
func Plain() Job {
	return Job{Name: "plain", Line: (*generator).JSON, Flags: flags("-d binary -e binary --preprocessor none --postprocessor none"), Check: each(identical)}
}

// All returns every job but Plain.
func All() []Job { return slices.Concat(codecs(), processors(), Extractors(), operators(), windows()) }

// Format is a codec, with lines that give events which suit it.
type Format struct {
	Codec string
	Line  func(g *generator, n int) string
	// Source is the codec that reads the lines.
	Source string
}

// numbered makes lines from a format that takes an ID and a number.
func numbered(format string) func(*generator, int) string {
	return func(g *generator, n int) string { return fmt.Sprintf(format, scenario.ID(n), 1+g.IntN(999)) }
}

// Formats returns the codecs that carry events both ways.
func Formats() []Format {
	json, influx := (*generator).JSON, (*generator).Influx
	return []Format{
		{"json", json, "json"}, {"json-sorted", json, "json"}, {"yaml", json, "json"}, {"msgpack", json, "json"},
		{"influx", influx, "influx"}, {"binflux", influx, "influx"},
		{"syslog", (*generator).Syslog, "syslog"}, {"string", (*generator).Access, "string"},
		{"csv", numbered(`2027-03-14T09:00:00Z,%s,node-%[2]d,GET,/shop/v1/cart/%[2]d,200,"saved, then closed",%[2]d.25`), "csv"},
		{"logfmt", numbered(`time=2027-03-14T09:00:00Z level=info id=%s node=node-%[2]d msg="cart saved in %[2]d ms" cached`), "logfmt"},
		{"statsd", numbered("shop.%s.requests:%d|c|@0.5"), "statsd"},
		{"dogstatsd", numbered("shop.%s.latency:%[2]d|d|#env:live,node:n%[2]d"), "dogstatsd"},
		{"graphite-plaintext", numbered("shop.%s.load %d.5 1805014800"), "graphite-plaintext"},
	}
}

// codecs go to JSON, from JSON, and to themselves.
func codecs() (jobs []Job) {
	for _, f := range Formats() {
		check, read, own := each(traced), []string{"-d", f.Codec}, []string{"-d", f.Source, "-e", f.Codec}
		if f.Source == "json" {
			check = each(sameJSON)
		}
		jobs = append(jobs, Job{Name: "codec/" + f.Codec + "/relay", Line: f.Line, Prepare: own, Flags: []string{"-d", f.Codec, "-e", f.Codec}, ReadBack: read, Check: check})
		if !strings.HasPrefix(f.Codec, "json") {
			jobs = append(jobs,
				Job{Name: "codec/" + f.Codec + "/to-json", Line: f.Line, Prepare: own, Flags: read, Check: check},
				Job{Name: "codec/" + f.Codec + "/from-json", Line: f.Line, Prepare: []string{"-d", f.Source}, Flags: []string{"-e", f.Codec}, ReadBack: read, Check: check})
		}
	}
	return append(jobs,
		Job{Name: "codec/json/pretty", Line: (*generator).JSON, Flags: flags("--pretty"), ReadBack: flags("--preprocessor none"), Check: each(sameJSON)},
		Job{Name: "codec/null/to-json", Line: (*generator).JSON, Flags: flags("-d null --preprocessor separate"), Check: each(always("null"))},
		Job{Name: "codec/null/from-json", Line: (*generator).JSON, Flags: flags("-e null"), Check: nothing})
}

// chain returns the flags that pass text through the given processors of one side: "pre" or "post".
func chain(side string, processors ...string) []string {
	all := flags("-d string -e string")
	for _, p := range processors {
		all = append(all, "--"+side+"processor", p)
	}
	return all
}

func with(processor, config string) string {
	return fmt.Sprintf(`{"name":%q,"config":{%s}}`, processor, config)
}

func processors() (jobs []Job) {
	json := (*generator).JSON
	write := func(name string, post, pre []string) {
		jobs = append(jobs, Job{Name: "postprocessor/" + name, Line: json, Flags: chain("post", post...), ReadBack: chain("pre", pre...), Check: each(identical)})
	}
	read := func(name string, post, pre []string) {
		jobs = append(jobs, Job{Name: "preprocessor/" + name, Line: json, Prepare: chain("post", post...), Flags: chain("pre", pre...), Check: each(identical)})
	}
	both := func(name string, post ...string) {
		pre := slices.Clone(post)
		slices.Reverse(pre)
		write(name, post, pre)
		read(name, post, pre)
	}
	both("separate", "separate")
	both("length-prefixed", "length-prefixed")
	both("textual-length-prefixed", "textual-length-prefixed")
	both("base64", "base64", "separate")
	both("ingest-ns", "ingest-ns", "length-prefixed")
	both("gelf-chunking", "gelf-chunking", "length-prefixed")
	read("remove-empty", nil, []string{"separate", "remove-empty"})
	write("chunk", []string{"separate", with("chunk", `"max_bytes":8192`)}, nil)
	write("collect", []string{"separate", with("collect", `"max_bytes":65536`)}, nil)
	for _, algorithm := range flags("gzip zlib zstd snappy lz4 xz brotli") {
		config := fmt.Sprintf(`"algorithm":%q`, algorithm)
		stream, undo := []string{"separate", with("streaming-compress", config)}, []string{with("decompress", config), "separate"}
		write("streaming-compress/"+algorithm, stream, undo)
		write("compress/"+algorithm, []string{"separate", with("chunk", `"max_bytes":65536`), with("compress", config)}, undo)
		read("decompress/"+algorithm, stream, undo)
	}
	return append(jobs, joiners()...)
}

// joiners are the preprocessors that make one event of several lines.
func joiners() (jobs []Job) {
	trace := numbered("2027-03-14 09:00:00 ERROR %s failed\njava.lang.IllegalStateException: lease expired" +
		strings.Repeat("\n\tat org.example.shop.Cart.save(Cart.java:%[2]d)", 6))
	for _, m := range [][2]string{{"preset", `"preset":"java"`}, {"start", `"start":"^\\d{4}-\\d\\d-\\d\\d "`}, {"continuation", `"continuation":"^(\\s|java\\.)"`}} {
		jobs = append(jobs, Job{
			Name: "preprocessor/multiline/" + m[0], Line: trace, Flags: []string{"-d", "string", "--preprocessor", with("multiline", m[1])}, Check: each(traced),
		})
	}
	cri := func(g *generator, n int) string { return "2027-03-14T09:00:00.123456789Z stdout F " + g.Access(n) }
	return append(jobs,
		Job{Name: "preprocessor/container/docker", Line: (*generator).Docker, Flags: flags("--preprocessor container"), Check: each(traced)},
		Job{Name: "preprocessor/container/cri", Line: cri, Flags: flags("--preprocessor container"), Check: each(traced)})
}
