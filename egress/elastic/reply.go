package elastic

import (
	"bytes"
	"fmt"
	"strings"

	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/egress/http"
)

// Read implements http.Protocol.
func (s *sink) Read(r *deliver.Request, reply *http.Reply) deliver.Result {
	if reply.Result.Verdict != deliver.Delivered || reply.StatusCode/100 != 2 || !s.env.Reads && allSucceeded(reply.Content) {
		return reply.Result
	}
	if reply.Fault != nil {
		return deliver.Failed(fmt.Errorf("reading the reply: %w", reply.Fault))
	}
	arena := new(value.Arena)
	parsed, _ := json.Parse(value.Borrow(reply.Content), arena, s.env.Limits)
	list, _ := parsed.Get("items")
	if list.Array() == nil || list.Array().Len() != r.Len() {
		return deliver.Failed(fmt.Errorf("the reply does not have a bulk result for each document: %s", s.sender.Quote(reply.Content)))
	}
	var responses *responder
	if s.env.Reads {
		responses = s.newResponder(reply.Call.URL)
		defer responses.stream.Close()
	}
	var result deliver.Result
	items := list.Array().Items()
	for i, m := range r.Messages() {
		it, e := readItem(items[i]), openEnvelope(m.Envelope)
		switch {
		case it.succeeded():
			if r.Accept(i, i+1); responses != nil {
				responses.add(it, m.Payload, e.correlation)
			}
		case !it.curable(e.flags&ownIndex != 0):
			r.Refuse(i, s.refuse(m, it, s.explain(it, e)))
		case result.Cause == nil:
			result = deliver.Failed(s.explain(it, e))
		}
	}
	return result
}

// allSucceeded looks only at the members before `items`, which is where servers put `errors`.
func allSucceeded(content []byte) bool {
	head, _, _ := bytes.Cut(content[:min(len(content), 128)], []byte(`"items"`))
	return bytes.HasPrefix(head, []byte("{")) && bytes.Contains(head, []byte(`"errors":false`))
}

// item is the result of one action.
type item struct {
	action        string
	result, fault value.Value
	status        int64 // 0 if the item makes no sense
}

func readItem(v value.Value) (it item) {
	if v.Record() == nil || v.Record().Len() != 1 {
		return it
	}
	only := v.Record().Fields()[0]
	it.action, it.result = only.Key, only.Value
	it.fault, _ = it.result.Get("error")
	if status, _ := it.result.Get("status"); status.Kind() == value.KindInt {
		it.status = status.Int()
	}
	return it
}

// succeeded also holds for deleting a document that is not there.
func (it item) succeeded() bool {
	return it.fault.IsNull() && (it.status/100 == 2 || it.status == 404 && it.action == "delete")
}

// curable reports whether time or the operator can make the action succeed.
func (it item) curable(ownIndex bool) bool {
	name, _ := it.fault.Get("type")
	switch status, class := it.status, name.Str(); {
	case status == 0 || status == 408 || status == 429 || status > 500:
		return true
	case status == 500:
		// An ingest pipeline that fails on a document gives 500 too, and always will.
		for _, part := range [...]string{"node_", "transport", "shard", "engine", "translog", "i_o", "timeout", "closed"} {
			if strings.Contains(class, part) {
				return true
			}
		}
		return class == ""
	default:
		return !ownIndex && (status == 401 || status == 403 || class == "index_not_found_exception" || class == "index_closed_exception")
	}
}

// explain gives the server's reason, with the chain of its causes.
func (s *sink) explain(it item, e envelope) error {
	var reasons []string
	for fault := it.fault; !fault.IsNull(); fault, _ = fault.Get("caused_by") {
		class, _ := fault.Get("type")
		reason, _ := fault.Get("reason")
		reasons = append(reasons, strings.Trim(class.Str()+": "+reason.Str()+fault.Str(), ": "))
	}
	return fmt.Errorf("the server answered %d to %.1000s: %s", it.status, bytes.TrimSpace(e.line), s.sender.Quote([]byte(strings.Join(reasons, "; "))))
}
