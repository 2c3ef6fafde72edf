package elastic

import (
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// refusal is a document that will not be stored. Its parts are borrowed.
type refusal struct {
	cause       error
	stage       connector.Stage
	document    []byte
	correlation value.Value
	// item is the server's result for this document, if it gave one.
	item item
}

// refuse explains a message that was sent. it is empty if the server refused the request as a whole.
func (s *sink) refuse(m deliver.Message, it item, cause error) error {
	var heap *value.Arena
	e := openEnvelope(m.Envelope)
	if it.action != "" {
		// A filtered reply does not name the document, but the action line does.
		line, _ := json.Parse(value.Borrow(e.line), heap, s.env.Limits)
		result := it.result.Record().Clone(heap, 2)
		for _, key := range [...]string{"_index", "_id"} {
			if _, named := result.Get(key); !named {
				asked, _ := line.Get(it.action, key)
				result.Set(key, asked)
			}
		}
		it.result = result.Value()
	}
	correlation, _ := s.decodeCorrelation(new(value.Arena), e.correlation)
	return s.answer(refusal{cause, connector.Delivering, m.Payload, correlation, it})
}

// answer gives a refusal its event for `err`, which has Tremor's fields beside the common ones.
func (s *sink) answer(r refusal) error {
	var heap *value.Arena
	message, _ := heap.ValidUTF8(r.cause.Error())
	document, _ := heap.ValidUTF8(value.Borrow(r.document))
	failure, own, meta := heap.NewRecord(6), heap.NewRecord(4), heap.NewRecord(3)
	failure.Set("error", value.String(message))
	failure.Set("event", value.String(document))
	failure.Set("source", value.String(s.env.Flow+"::"+s.env.Name))
	failure.Set("stage", value.String(r.stage.String()))
	if r.item.action != "" {
		failure.Set(r.item.action, r.item.result)
		own.Set("action", value.String(r.item.action))
		for _, key := range [...]string{"_id", "_index"} {
			name, _ := r.item.result.Get(key)
			own.Set(key, name)
		}
	}
	if s.IncludePayload {
		payload, _ := json.Parse(document, heap, s.env.Limits)
		failure.Set("payload", payload)
	}
	own.Set("success", value.Bool(false))
	meta.Set(kind, own.Value())
	if meta.Set("error", value.String(message)); !r.correlation.IsNull() {
		meta.Set("correlation", r.correlation)
	}
	return &event.Answer{Cause: r.cause, Event: event.Event{Value: value.Freeze(failure.Value()), Meta: value.Freeze(meta.Value())}}
}
