package elastic

import (
	"bytes"
	"net/url"
	"strconv"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// responder sends the successes in one reply to the `out` port. The note of each is its `$elastic`
// as a line of JSON, and then its correlation.
type responder struct {
	*sink
	stream     *connector.Stream
	text, note []byte
}

func (s *sink) newResponder(node *url.URL) *responder {
	port, _ := strconv.Atoi(node.Port())
	origin := event.Origin{Scheme: kind, Host: node.Hostname(), Port: port}
	return &responder{sink: s, stream: s.in.Open(connector.StreamOptions{Name: node.Host, Origin: origin})}
}

func (r *responder) add(it item, document, correlation []byte) {
	r.note = json.AppendString(append(r.note[:0], `{"action":`...), it.action)
	for _, m := range [...]struct{ from, as string }{{"_id", `,"_id":`}, {"_index", `,"_index":`}, {"_version", `,"version":`}} {
		v, _ := it.result.Get(m.from)
		r.note = r.appendJSON(append(r.note, m.as...), v)
	}
	r.note = append(append(r.note, ",\"success\":true}\n"...), correlation...)

	r.text = r.appendJSON(append(json.AppendString(append(r.text[:0], '{'), it.action), ':'), it.result)
	if r.IncludePayload {
		r.text = append(append(r.text, `,"payload":`...), document...)
	}
	r.text = append(r.text, '}')
	r.stream.Annotate(nil, r.note)
	r.stream.Record(r.text, 0)
}

// appendJSON writes part of a reply, which was read under the same limits and so cannot fail.
func (r *responder) appendJSON(dst []byte, v value.Value) []byte {
	dst, _ = json.Append(dst, v, json.Style{}, r.env.Limits)
	return dst
}

// describe is connector.Connector's Describe.
func (s *sink) describe(arena *value.Arena, note []byte) value.Value {
	line, correlation, _ := bytes.Cut(note, []byte("\n"))
	meta := arena.NewRecord(2)
	if own, err := json.Parse(value.Borrow(line), arena, s.env.Limits); err == nil {
		meta.Set(kind, own)
	}
	if v, given := s.decodeCorrelation(arena, correlation); given {
		meta.Set("correlation", v)
	}
	return meta.Value()
}

func (s *sink) decodeCorrelation(arena *value.Arena, encoded []byte) (_ value.Value, given bool) {
	if len(encoded) == 0 {
		return value.Null(), false
	}
	v, err := s.correlations.NewDecoder(codec.Demand{Whole: true}).Decode(encoded, &codec.Input{Arena: arena})
	return v, err == nil
}
