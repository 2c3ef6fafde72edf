package otel

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"temblor/codec/otlp"
	"temblor/egress/deliver"
	"temblor/egress/http"
)

// export is one call to the collector.
type export struct {
	signal otlp.Signal
	whole  bool
	// The request is header and then runs, which are the given messages' and take size bytes.
	header   []byte
	runs     [][]byte
	messages []int
	size     int
	// response is the collector's Export response.
	response []byte
}

func (e *export) reset(signal otlp.Signal, whole bool) {
	clear(e.runs)
	*e = export{signal: signal, whole: whole, header: e.header[:0], runs: e.runs[:0], messages: e.messages[:0]}
}

func (e *export) add(i int, content []byte) {
	e.runs, e.messages, e.size = append(e.runs, content), append(e.messages, i), e.size+len(content)
}

// slot is the scratch of one request under way.
type slot struct {
	merged  [otlp.Signals]export
	single  export
	current *export
}

// Send implements deliver.Transport.
func (c *client) Send(ctx context.Context, r *deliver.Request) deliver.Result {
	s := &c.slots[r.Slot]
	for signal := range otlp.Signals {
		s.merged[signal].reset(signal, false)
	}
	for i, m := range r.Messages() {
		signal, whole, content := otlp.Open(m.Payload)
		if !whole {
			s.merged[signal].add(i, content)
			continue
		}
		s.single.reset(signal, true)
		s.single.add(i, content)
		if result := c.export(ctx, r, &s.single); result.Verdict != deliver.Delivered {
			return result
		}
	}
	for signal := range otlp.Signals {
		if e := &s.merged[signal]; len(e.messages) > 0 {
			e.header = otlp.AppendScopeHeader(e.header, c.resource, e.size)
			if result := c.export(ctx, r, e); result.Verdict != deliver.Delivered {
				return result
			}
		}
	}
	return deliver.Result{}
}

// export makes one call. Unless it returns a failure, it has settled the call's messages.
func (c *client) export(ctx context.Context, r *deliver.Request, e *export) (result deliver.Result) {
	if c.slots[r.Slot].current = e; c.grpc != nil {
		result = c.grpc.call(ctx, r.Endpoint, e)
	} else {
		result = c.Sender.Send(ctx, r)
	}
	refusal := result.Cause
	switch {
	case result.Verdict == deliver.Delivered:
		refusal = c.partialSuccess(e)
	case result.Verdict == deliver.Retry || len(e.messages) > 1:
		return result
	}
	for _, i := range e.messages {
		if refusal != nil {
			r.Refuse(i, refusal)
		} else {
			r.Accept(i, i+1)
		}
	}
	return deliver.Result{}
}

// partialSuccess returns why to reject the export's messages, if it is known that each was refused in
// whole or in part. The protocol forbids sending any of them again.
func (c *client) partialSuccess(e *export) error {
	partial := otlp.Find(e.response, 1).Bytes
	rejected := int64(otlp.Find(partial, 1).Bits)
	if rejected <= 0 {
		return nil
	}
	cause := fmt.Errorf("the collector refused %d of a request's items: %s", rejected, c.Quote(otlp.Find(partial, 2).Bytes))
	if len(e.messages) == 1 || e.signal == otlp.Logs && rejected >= int64(len(e.messages)) {
		return cause
	}
	if c.env.Counters.Dropped.Add(rejected); c.partial.due() {
		c.env.Log.Warn("the collector dropped some records without saying which; they are counted as dropped", "error", cause)
	}
	return nil
}

// partialLog keeps a collector that always drops something from filling the log.
type partialLog struct {
	mu   sync.Mutex
	next time.Time
}

func (p *partialLog) due() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Before(p.next) {
		return false
	}
	p.next = now.Add(time.Minute)
	return true
}

const protobufType = "application/x-protobuf"

// Build implements http.Protocol.
func (c *client) Build(r *deliver.Request, call *http.Call) error {
	e := c.slots[r.Slot].current
	if path := e.signal.HTTPPath(); !strings.HasSuffix(call.URL.Path, path) {
		call.URL.Path, call.URL.RawPath = strings.TrimSuffix(call.URL.Path, "/")+path, ""
	}
	call.Header.Set("Content-Type", protobufType)
	call.Body, call.Runs = append(call.Body, e.header...), append(call.Runs, e.runs...)
	return nil
}

// Read implements http.Protocol.
func (c *client) Read(r *deliver.Request, reply *http.Reply) deliver.Result {
	switch mediaType := reply.Header.Get("Content-Type"); {
	case reply.Result.Verdict != deliver.Delivered:
	case strings.HasPrefix(mediaType, protobufType):
		c.slots[r.Slot].current.response = append([]byte(nil), reply.Content...)
	case strings.HasPrefix(mediaType, "text/html"):
		return deliver.Failed(errors.New("the answer is a web page, so this is no collector"))
	}
	return reply.Result
}
