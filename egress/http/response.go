package http

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// respond sends a reply to the `out` port. Each is a stream of its own, so none inherits a decoder's state.
func (c *client) respond(e envelope, reply *Reply) {
	format, err := c.media.Format(reply.Header.Get("Content-Type"))
	if len(reply.Content) == 0 {
		format, err = c.jsonFormat, nil
	}
	u := reply.Call.URL
	port, _ := strconv.Atoi(portOf(u))
	// The call goes back to its pool, and the metadata is built later if at all.
	exchange := exchange{
		envelope: e, id: c.answered.Add(1), request: reply.Request, response: reply.Response, length: len(reply.Content),
	}
	stream := c.in.Open(connector.StreamOptions{
		Name: u.Host, Format: format, Meta: func() value.Value { return c.describe(exchange) },
		Origin: event.Origin{Scheme: clientKind, Host: u.Hostname(), Port: port, Path: strings.Split(strings.ToValidUTF8(u.Path, "\uFFFD"), "/")},
	})
	defer stream.Close()
	switch err = cmp.Or(reply.Fault, err); {
	case err != nil:
		stream.Reject(reply.Content[:min(len(reply.Content), quotedReply)], fmt.Errorf("reading the response: %w", err))
	case len(reply.Content) == 0:
		stream.Record([]byte("null"), 0)
	default:
		stream.Message(reply.Content)
	}
}

// respondFailure answers a request that has had no whole response.
func (c *client) respondFailure(e envelope, cause error) {
	stream := c.in.Open(connector.StreamOptions{Name: clientKind, Format: c.jsonFormat, Origin: event.Origin{Scheme: clientKind}, Meta: func() value.Value {
		return c.correlate(record(field{clientKind, record(field{"error", text(cause.Error())})}), e)
	}})
	defer stream.Close()
	stream.Record([]byte("null"), 0)
}

// exchange is what the metadata of a response is made from.
type exchange struct {
	envelope
	id       uint64
	request  *http.Request
	response *http.Response
	length   int
}

func (c *client) describe(x exchange) value.Value {
	// The pipeline sees the headers that it set itself, and none that may be a configured secret.
	shown := x.header()
	for name, contents := range x.request.Header {
		if harmless(name) {
			shown[name] = contents
		}
	}
	answered := x.response.Header.Clone()
	if len(x.response.TransferEncoding) > 0 {
		answered["Transfer-Encoding"] = x.response.TransferEncoding
	}
	meta := record(field{clientKind, record(
		field{"request", record(
			field{"method", text(x.request.Method)}, field{"uri", text(c.sender.censor.Replace(x.request.URL.String()))},
			field{"headers", headerRecord(shown)}, field{"protocol", text(x.request.URL.Scheme)}, field{"version", text(x.response.Proto)},
		)},
		field{"request_id", value.Uint(x.id)},
		field{"response", record(
			field{"status", value.Int(int64(x.response.StatusCode))}, field{"headers", headerRecord(answered)}, field{"version", text(x.response.Proto)},
		)},
		field{"content-length", value.Int(int64(x.length))},
	)})
	return c.correlate(meta, x.envelope)
}

func (c *client) correlate(meta value.Value, x envelope) value.Value {
	if x.correlation != "" {
		if v, err := c.correlations.NewDecoder(codec.Demand{Whole: true}).Decode([]byte(x.correlation), &codec.Input{Arena: new(value.Arena)}); err == nil {
			meta.Record().Set("correlation", v)
		}
	}
	return meta
}

type field struct {
	key   string
	value value.Value
}

func record(fields ...field) value.Value {
	r := (*value.Arena)(nil).NewRecord(len(fields))
	for _, f := range fields {
		r.Set(f.key, f.value)
	}
	return r.Value()
}

func text(s string) value.Value { return value.String(strings.ToValidUTF8(s, "\uFFFD")) }

func headerRecord(header http.Header) value.Value {
	var fields []field
	for _, name := range slices.Sorted(maps.Keys(header)) {
		contents := (*value.Arena)(nil).NewArray(len(header[name]))
		for _, content := range header[name] {
			contents.Append(text(content))
		}
		fields = append(fields, field{strings.ToLower(name), contents.Value()})
	}
	return record(fields...)
}
