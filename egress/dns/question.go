package dns

import (
	"errors"
	"fmt"
	"strings"

	"github.com/miekg/dns"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/event"
)

// question is what `$dns.lookup` asks. A kind of 0 asks for addresses.
type question struct {
	name string
	kind uint16
}

func questionOf(meta value.Value) (q question, err error) {
	name, _ := meta.Get("dns", "lookup")
	if kind, _ := name.Get("type"); !kind.IsNull() {
		if q.kind = dns.StringToType[strings.ToUpper(kind.Str())]; q.kind == 0 {
			return q, fmt.Errorf("`$dns.lookup.type`: there is no record type %.40q", kind.Str())
		}
	}
	if name.Record() != nil {
		name, _ = name.Get("name")
	}
	if name.Kind() != value.KindString {
		return q, errors.New("`$dns.lookup` must be a name, or a record with `name` and `type`")
	}
	if _, valid := dns.IsDomainName(name.Str()); !valid {
		return q, fmt.Errorf("`$dns.lookup`: %.300q is not a domain name", name.Str())
	}
	q.name = strings.ToLower(name.Str())
	return q, nil
}

// addresser's envelope is the event's `$dns` and `$correlation`, as a MessagePack record.
type addresser struct{ packer codec.Encoder }

func (a addresser) Address(dst []byte, _ string, ctx *event.Context, e *event.Event) ([]byte, error) {
	if _, err := questionOf(e.Meta); err != nil {
		return dst, refusal(err, e.Meta)
	}
	return a.packer.Encode(dst, pick(ctx.Arena, e.Meta, "dns", "correlation").Value())
}

func pick(arena *value.Arena, meta value.Value, keys ...string) *value.Record {
	picked := arena.NewRecord(len(keys))
	for _, key := range keys {
		if v, found := meta.Get(key); found {
			picked.Set(key, v)
		}
	}
	return picked
}

// refusal is how a failed lookup leaves by `err`.
func refusal(cause error, meta value.Value) error {
	var heap *value.Arena
	request, _ := meta.Get("dns")
	message, _ := heap.ValidUTF8(cause.Error())
	failure := heap.NewRecord(2)
	failure.Set("request", request)
	failure.Set("error", value.String(message))
	return &event.Answer{Cause: cause, Event: event.Event{Value: value.Freeze(failure.Value()), Meta: value.Freeze(pick(heap, meta, "correlation").Value())}}
}
