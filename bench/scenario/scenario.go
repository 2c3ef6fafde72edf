// Package scenario is the end-to-end speed scenarios: their input, the configuration of Temblor and
// of the fastest peer, the check of the output, and the driver that measures one run.
package scenario

import "embed"

//go:embed configs
var configs embed.FS

// Scenario is one job that Temblor and a peer both do.
type Scenario struct {
	Name string
	// Peer is "" if no peer can do the job.
	Peer Program
	// Goal is the wanted ratio of events per CPU-second.
	Goal float64
	// Line makes input line n.
	Line func(g *Generator, n int) string
	// Bulk, if set, divides the number of distinct lines, as they are that much larger than usual.
	Bulk int
	// Brevity, if set, divides the number of rounds, as the peer is slow or the group is long.
	Brevity int
	Transport
	// Passes, if set, says which input lines have an output line.
	Passes func(in string) bool
	// Right reports whether out is the right result for in. The two are paired by their ID.
	Right func(in, out string) bool
	// Ledger, if set, stands in for Passes and Right where lines cannot be paired.
	Ledger *Ledger
	// Temblor is the flow, and PeerConfig the peer's part of its configuration.
	Temblor    Flow
	PeerConfig string
}

// Transport is how events travel. The zero value is one plain TCP connection each way.
type Transport struct {
	// FromFile and Datagrams replace the input's connection with a file, or with UDP.
	FromFile, Datagrams bool
	// Streams, if set, is the number of connections or files that share the input.
	Streams int
	// WriteEach gives each event a write of its own.
	WriteEach bool
	// Rate, if set, is how many events are sent each second.
	Rate int
	// TLS applies to both input and output.
	TLS bool
	// Compressed is the input's compression, and HTTP that of output by HTTP: "gzip" or "zstd"; for HTTP also "none".
	Compressed, HTTP string
}

// Ledger checks output by totals. Each line adds an amount to an account, and both sides must agree.
type Ledger struct {
	In, Out func(line string) (account string, amount int)
	// Lines means that each amount is 1, which spares reading the output while the clock runs.
	Lines bool
}

// Flow fills in configs/relay.troy.
type Flow struct {
	Decoder, Encoder, Query string
	// Preprocessor replaces separate.
	Preprocessor string
	// Queue puts a disk queue before the sink.
	Queue bool
}

// Passthrough is the query that changes nothing.
const Passthrough = "select event from in into out;"

func jsonFlow(query string) Flow { return Flow{Decoder: "json", Encoder: "json", Query: query} }

// AccessPattern has nine captures.
const AccessPattern = `^(?P<client>[^ ]+) - (?P<user>[^ ]+) \[(?P<time>[^\]]+)\] "(?P<method>[A-Z]+) (?P<path>[^ ]+) [^"]+" ` +
	`(?P<status>[0-9]+) (?P<bytes>[0-9]+) "(?P<referer>[^"]*)" "(?P<agent>[^"]*)"$`

// Script returns a query that is one script.
func Script(body string) string {
	return "define script s script " + body + " end; create script s; select event from in into s; select event from s into out;"
}

// Extracting returns a query that replaces each event with what an extractor gives.
func Extracting(extractor string) string {
	return Script(`match event of case found = ~ ` + extractor + ` => found case _ => emit => "err" end`)
}

// Filter keeps the fifth of the events whose level is "error".
func Filter() Scenario {
	return Scenario{
		Name: "json-filter", Peer: FluentBit, Goal: 10, Line: (*Generator).JSON, PeerConfig: "filter.yaml", Right: SameJSON,
		Passes:  func(in string) bool { return Field(in, "level").Str() == "error" },
		Temblor: jsonFlow(`select event from in where event.level == "error" into out;`),
	}
}

// Reshape adds, renames and removes a field.
func Reshape() Scenario {
	return Scenario{
		Name: "json-reshape", Peer: FluentBit, Goal: 15, Line: (*Generator).JSON, Right: reshaped, PeerConfig: "reshape.yaml",
		Temblor: jsonFlow(`select patch event of insert "site" => "fra1"; move "level" => "severity"; erase "agent" end from in into out;`),
	}
}

// InfluxRelay adds a tag.
func InfluxRelay() Scenario {
	return Scenario{
		Name: "influx-relay", Peer: Telegraf, Goal: 12, Line: (*Generator).Influx, Right: tagged, PeerConfig: "relay.toml",
		Temblor: Flow{Decoder: "influx", Encoder: "influx", Query: Script(`let event.tags.site = "fra1"; event`)},
	}
}

// Headline returns the six scenarios that the project's claims rest on.
func Headline() []Scenario {
	tail := Filter()
	tail.Name, tail.FromFile = "tail-filter", true
	return []Scenario{Filter(), Reshape(), tail, InfluxRelay(), {
		Name: "access-regex", Peer: FluentBit, Goal: 6, Line: (*Generator).Access, Right: captured(), PeerConfig: "access.yaml",
		Temblor: Flow{Decoder: "string", Encoder: "json", Query: Extracting("re|" + AccessPattern + "|")},
	}, {
		Name: "syslog", Peer: FluentBit, Goal: 7, Line: (*Generator).Syslog, Right: parsedSyslog, PeerConfig: "syslog.yaml",
		Temblor: Flow{Decoder: "syslog", Encoder: "json", Query: Passthrough},
	}}
}
