// Package scenario is the end-to-end speed scenarios: their input, the configuration of Temblor and
// of the fastest peer, the check of the output, and the driver that measures one run.
package scenario

import (
	"embed"
	"regexp"
	"slices"
	"strings"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
)

//go:embed configs
var configs embed.FS

// Scenario is one job that Temblor and a peer both do.
type Scenario struct {
	Name string
	Peer Program
	// Goal is the wanted ratio of events per CPU-second.
	Goal float64
	// Line makes input line n.
	Line func(g *Generator, n int) string
	// FromFile means that the input is a file, not a connection.
	FromFile bool
	// Passes, if set, says which input lines have an output line.
	Passes func(in string) bool
	// Right reports whether out is the right result for in.
	Right func(in, out string) bool
	// Temblor is the flow, and PeerConfig the peer's part of its configuration.
	Temblor    Flow
	PeerConfig string
}

// Flow fills in configs/relay.troy.
type Flow struct {
	Decoder, Encoder, Query string
}

// AccessPattern has nine captures.
const AccessPattern = `^(?P<client>[^ ]+) - (?P<user>[^ ]+) \[(?P<time>[^\]]+)\] "(?P<method>[A-Z]+) (?P<path>[^ ]+) [^"]+" ` +
	`(?P<status>[0-9]+) (?P<bytes>[0-9]+) "(?P<referer>[^"]*)" "(?P<agent>[^"]*)"$`

func script(body string) string {
	return "define script s script " + body + " end; create script s; select event from in into s; select event from s into out;"
}

// All returns the scenarios.
func All() []Scenario {
	filter := Scenario{
		Name: "json-filter", Peer: FluentBit, Goal: 10, Line: (*Generator).JSON, PeerConfig: "filter.yaml",
		Passes:  func(in string) bool { return strings.Contains(in, `"level":"error"`) },
		Right:   func(in, out string) bool { return value.Equal(parse(in).Value(), parse(out).Value()) },
		Temblor: Flow{"json", "json", `select event from in where event.level == "error" into out;`},
	}
	tail := filter
	tail.Name, tail.FromFile = "tail-filter", true
	return []Scenario{filter, {
		Name: "json-reshape", Peer: FluentBit, Goal: 15, Line: (*Generator).JSON, Right: reshaped, PeerConfig: "reshape.yaml",
		Temblor: Flow{"json", "json", `select patch event of insert "site" => "fra1"; move "level" => "severity"; erase "agent" end from in into out;`},
	}, tail, {
		Name: "influx-relay", Peer: Telegraf, Goal: 12, Line: (*Generator).Influx, Right: tagged, PeerConfig: "relay.toml",
		Temblor: Flow{"influx", "influx", script(`let event.tags.site = "fra1"; event`)},
	}, {
		Name: "access-regex", Peer: FluentBit, Goal: 6, Line: (*Generator).Access, Right: captured(), PeerConfig: "access.yaml",
		Temblor: Flow{"string", "json", script(`match event of case found = ~ re|` + AccessPattern + `| => found case _ => emit => "err" end`)},
	}, {
		Name: "syslog", Peer: FluentBit, Goal: 7, Line: (*Generator).Syslog, Right: parsedSyslog, PeerConfig: "syslog.yaml",
		Temblor: Flow{"syslog", "json", "select event from in into out;"},
	}}
}

// parse returns a JSON object, or an empty one.
func parse(text string) *value.Record {
	var heap *value.Arena
	if v, _ := json.Parse(text, heap, codec.DefaultLimits()); v.Record() != nil {
		return v.Record().Own(heap)
	}
	return heap.NewRecord(0)
}

func reshaped(in, out string) bool {
	want := parse(in)
	level, _ := want.Delete("level")
	want.Delete("agent")
	want.Set("site", value.String("fra1"))
	want.Set("severity", level)
	return value.Equal(want.Value(), parse(out).Value())
}

func tagged(in, out string) bool {
	parts := func(line string) []string {
		return slices.Sorted(strings.FieldsFuncSeq(line, func(r rune) bool { return r == ',' || r == ' ' }))
	}
	return slices.Equal(parts(in+" site=fra1"), parts(out))
}

func captured() func(in, out string) bool {
	pattern := regexp.MustCompile(AccessPattern)
	return func(in, out string) bool {
		return hasStrings(parse(out), pattern.SubexpNames()[1:], pattern.FindStringSubmatch(in)[1:])
	}
}

func parsedSyslog(in, out string) bool {
	words := strings.SplitN(in, " ", 8)
	return hasStrings(parse(out), []string{"hostname", "appname", "procid", "msgid", "msg"}, append(words[2:6], words[7]))
}

func hasStrings(r *value.Record, keys, want []string) bool {
	return slices.EqualFunc(keys, want, func(key, text string) bool {
		got, _ := r.Get(key)
		return got.Str() == text
	})
}
