package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"temblor/codec"
	"temblor/codec/json"
)

// Containers tails Docker's logs and posts them, with the given compression.
func Containers(compression string) Scenario {
	return Scenario{
		Name: "container-http-" + compression, Peer: FluentBit, Goal: 8, Line: (*Generator).Docker, PeerConfig: "containers.yaml",
		Transport: Transport{FromFile: true, Streams: 10, HTTP: compression},
		Temblor:   Flow{Decoder: "json", Encoder: "json", Query: Passthrough, Preprocessor: "container"},
		Right: func(in, out string) bool {
			message := Field(out, "log").Str() // as Fluent Bit has it
			if message == "" {
				message = Field(out, "message").Str() + "\n"
			}
			return message == Field(in, "log").Str() && Field(out, "stream").Str() == Field(in, "stream").Str()
		},
	}
}

// Statsd aggregates counters and timers that come by UDP. The totals of each metric must be exact.
func Statsd() Scenario {
	return Scenario{
		Name: "statsd", Peer: Telegraf, Goal: 8, Line: (*Generator).Statsd, PeerConfig: "statsd.toml",
		Transport: Transport{Datagrams: true}, Ledger: &Ledger{In: statsdSent, Out: statsdTotal},
		Temblor: Flow{Decoder: "statsd", Encoder: "influx", Query: `
    define window period from tumbling with interval = "250ms" end;
    select {"measurement": group[0], "tags": {"metric_type": "counter"}, "fields": {"value": aggr::stats::sum(event.value)}}
    from in[period] where event.type == "c" group by event.metric into out;
    select {"measurement": group[0], "tags": {"metric_type": "timing"}, "fields": {
      "count": aggr::stats::count(), "sum": aggr::stats::sum(event.value), "mean": aggr::stats::mean(event.value),
      "stddev": aggr::stats::stdev(event.value), "lower": aggr::stats::min(event.value), "upper": aggr::stats::max(event.value)
    }}
    from in[period] where event.type == "ms" group by event.metric into out;`},
	}
}

func statsdSent(line string) (string, int) {
	metric, rest, _ := strings.Cut(line, ":")
	return metric, leadingNumber(rest)
}

func statsdTotal(point string) (string, int) {
	metric, _, _ := strings.Cut(point, ",")
	_, rest, found := strings.Cut(point, "sum=")
	if !found {
		_, rest, _ = strings.Cut(point, "value=")
	}
	return metric, leadingNumber(rest)
}

func leadingNumber(text string) int {
	n, _ := strconv.Atoi(strings.TrimSuffix(text, strings.TrimLeft(text, "0123456789")))
	return n
}

// Queued is json-reshape through a disk queue.
func Queued() Scenario {
	s := Reshape()
	s.Name, s.Peer, s.Goal, s.Temblor.Queue = "wal-reshape", "", 0.5, true
	return s
}

// Transports returns the usual work over other ways in and out.
func Transports() []Scenario {
	over := func(s Scenario, name string, t Transport) Scenario {
		s.Name, s.Transport = name, t
		return s.aside()
	}
	zstdIn := over(InfluxRelay(), "zstd-in", Transport{Compressed: "zstd"})
	zstdIn.Peer = ""
	return []Scenario{
		over(Filter(), "1-connection", Transport{}),
		over(Filter(), "100-connections", Transport{Streams: 100}),
		over(Filter(), "5000-connections", Transport{Streams: 5000}),
		over(Filter(), "event-a-write", Transport{WriteEach: true}),
		over(Filter(), "1000-files", Transport{FromFile: true, Streams: 1000}),
		over(Filter(), "tls", Transport{TLS: true}),
		over(Reshape(), "gzip-out", Transport{HTTP: "gzip"}),
		over(Reshape(), "zstd-out", Transport{HTTP: "zstd"}),
		over(InfluxRelay(), "gzip-in", Transport{Compressed: "gzip"}),
		zstdIn,
	}
}

// Trickles returns json-reshape at rates so low that waking up is most of the work.
func Trickles() []Scenario {
	at := func(rate int, goal float64) Scenario {
		s := Reshape()
		s.Name, s.Goal, s.Transport = fmt.Sprint(rate, "-a-second"), goal, Transport{Rate: rate, WriteEach: true}
		return s
	}
	return []Scenario{at(100, 1), at(10_000, 2)}
}

// FromLog returns a scenario on the lines of any log file. If each is a JSON object, it is decoded and
// encoded again. Otherwise each becomes {"log": line}.
func FromLog(path string) (Scenario, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Scenario{}, err
	}
	lines := strings.FieldsFunc(strings.ToValidUTF8(string(content), "\uFFFD"), func(r rune) bool { return r == '\n' || r == '\r' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	if len(lines) == 0 {
		return Scenario{}, fmt.Errorf("%s has no lines", path)
	}
	s := Scenario{
		Name: filepath.Base(path), Peer: FluentBit, Bulk: len(content) / len(lines) / 500, PeerConfig: "json.yaml",
		Line:    func(_ *Generator, n int) string { return lines[n%len(lines)] },
		Temblor: jsonFlow(Passthrough), Ledger: &Ledger{In: sortedKeys, Out: sortedKeys, Lines: true},
	}
	if slices.ContainsFunc(lines, func(line string) bool { return parse(line).Len() == 0 }) {
		s.PeerConfig, s.Temblor.Decoder, s.Temblor.Query = "text.yaml", "string", `select {"log": event} from in into out;`
		s.Ledger.In = func(line string) (string, int) { return line, 1 }
		s.Ledger.Out = func(line string) (string, int) { return Field(line, "log").Str(), 1 }
	}
	return s.aside(), nil
}

// sortedKeys spells an object one way, whatever its order and escapes.
func sortedKeys(line string) (string, int) {
	text, _ := json.Append(nil, parse(line).Value(), json.Style{Sorted: true}, codec.DefaultLimits())
	return string(text), 1
}
