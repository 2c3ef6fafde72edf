package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"temblor/codec/value"
	"temblor/ingest/listen"
	"temblor/pipeline/connector/kafkaclient"
)

func appendNote(note kafkaclient.Packed, r *kgo.Record) []byte {
	note = note.AppendText(r.Topic).AppendBytes(r.Key).AppendNumber(int64(r.Partition)).AppendNumber(r.Offset).AppendNumber(r.Timestamp.UnixMilli())
	for _, h := range r.Headers {
		note = note.AppendText(h.Key).AppendBytes(h.Value)
	}
	return note
}

func binaryOrNull(b []byte) value.Value {
	if b == nil {
		return value.Null()
	}
	return value.Bytes(b)
}

func describe(arena *value.Arena, packed []byte) value.Value {
	if len(packed) == 0 {
		return value.Null()
	}
	note := kafkaclient.Packed(packed)
	topic, key, partition, offset, milliseconds := note.Bytes(), note.Bytes(), note.Number(), note.Number(), note.Number()
	var headers, timestamp value.Value
	if len(note) > 0 {
		headers = arena.NewRecord(2).Value()
	}
	for len(note) > 0 {
		name, _ := arena.ValidUTF8(value.Borrow(note.Bytes()))
		headers.Record().AddDecoded(name, binaryOrNull(note.Bytes()))
	}
	if milliseconds >= 0 {
		timestamp = value.Int(milliseconds * int64(time.Millisecond))
	}
	fields := arena.NewRecord(6)
	fields.AddDecoded("key", binaryOrNull(key))
	fields.AddDecoded("headers", headers)
	fields.AddDecoded("topic", value.String(value.Borrow(topic)))
	fields.AddDecoded("partition", value.Int(partition))
	fields.AddDecoded("offset", value.Int(offset))
	fields.AddDecoded("timestamp", timestamp)
	return listen.Meta(arena, "kafka_consumer", fields)
}
