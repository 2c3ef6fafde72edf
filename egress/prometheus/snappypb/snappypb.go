// Package snappypb is the request body of Prometheus and Loki: a protocol buffer in one snappy block.
package snappypb

import (
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protowire"

	"temblor/codec/config"
	"temblor/egress/http"
)

const encoding = "snappy"

// DefaultSettings returns the defaults of such a sink, which keep events in order.
func DefaultSettings() http.Settings {
	s := http.DefaultSettings()
	s.Compression, s.Concurrency = encoding, 1
	return s
}

// ForSender returns s with the compression left to [Pack].
func ForSender(s http.Settings) (http.Settings, error) {
	if s.Compression != encoding {
		return s, config.Invalid("compression", `this protocol has only "snappy"`)
	} else if s.Level != nil {
		return s, config.Invalid("compression_level", "snappy has no levels")
	}
	s.Compression = "none"
	return s, nil
}

// Pack compresses the message in call.Body, and uses the room behind it to do so.
func Pack(call *http.Call) error {
	size := len(call.Body)
	room := s2.MaxEncodedLen(size)
	if room < 0 {
		return errors.New("the request is too large for a snappy block")
	}
	call.Body = slices.Grow(call.Body, room)
	call.Runs = append(call.Runs, s2.EncodeSnappy(call.Body[size:size+room], call.Body))
	call.Body = call.Body[:0]
	call.Header.Set("Content-Type", "application/x-protobuf")
	return nil
}

// Size returns the size of a field, numbered below 16, that holds the given number of bytes.
func Size(length int) int { return 1 + protowire.SizeBytes(length) }

// Begin appends the start of a field that holds the given number of bytes.
func Begin(dst []byte, field protowire.Number, length int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.BytesType), uint64(length))
}

// String appends a field of text.
func String(dst []byte, field protowire.Number, text string) []byte {
	return append(Begin(dst, field, len(text)), text...)
}

// Integer appends a field of type int64.
func Integer(dst []byte, field protowire.Number, n int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), uint64(n))
}

// IntegerSize returns the size of what Integer appends, for a field numbered below 16.
func IntegerSize(n int64) int { return 1 + protowire.SizeVarint(uint64(n)) }
