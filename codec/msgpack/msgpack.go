// Package msgpack is MessagePack, on the allocation-free primitives of tinylib/msgp. No length in
// the input is believed before the bytes that it promises are there. The codec has no settings.
package msgpack

import (
	"github.com/tinylib/msgp/msgp"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	traits := codec.Traits{Name: "msgpack", Records: true, NewSplitter: wire.Walking[walker](limits)}
	decode := func(frame []byte, in *codec.Input) (value.Value, error) { return decodeDocument(frame, in, limits) }
	return wire.Fixed(settings, traits, limits, decode, func(w *wire.Writer, v value.Value) { write(w, v, 0) })
}

func write(w *wire.Writer, v value.Value, depth int) {
	switch v.Kind() {
	case value.KindNull:
		w.Out = msgp.AppendNil(w.Out)
	case value.KindBool:
		w.Out = msgp.AppendBool(w.Out, v.Bool())
	case value.KindInt, value.KindUint:
		if n := v.Int(); n < 0 && v.Kind() == value.KindInt {
			w.Out = msgp.AppendInt64(w.Out, n)
		} else {
			w.Out = msgp.AppendUint64(w.Out, uint64(n))
		}
	case value.KindFloat:
		w.Out = msgp.AppendFloat64(w.Out, v.Float())
	case value.KindString:
		w.Out = msgp.AppendString(w.Out, v.Str())
	case value.KindBytes:
		w.Out = msgp.AppendBytes(w.Out, v.Bytes())
	case value.KindArray:
		items := v.Array().Items()
		w.Out = msgp.AppendArrayHeader(w.Out, uint32(len(items)))
		for i := 0; w.Enter(depth) && i < len(items); i++ {
			write(w, items[i], depth+1)
		}
	case value.KindRecord:
		fields := v.Record().Fields()
		w.Out = msgp.AppendMapHeader(w.Out, uint32(len(fields)))
		for i := 0; w.Enter(depth) && i < len(fields); i++ {
			w.Out = msgp.AppendString(w.Out, fields[i].Key)
			write(w, fields[i].Value, depth+1)
		}
	}
}
