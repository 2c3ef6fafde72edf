//go:build !amd64 || noasm

package json

import "temblor/codec/value"

// putPlainMember writes the commonest member, a string that needs no escapes, after the end of dst,
// and returns its size. It returns 0 for any other, or if there is no room.
func putPlainMember(dst []byte, before byte, f *value.Field) int {
	text := f.Value.Str()
	size := len(`,"":""`) + len(f.Key) + len(text)
	if !f.Value.IsPlain() || !f.HasPlainKey() || cap(dst)-len(dst) < size {
		return 0
	}
	b := dst[len(dst) : len(dst)+size]
	b[0], b[1], b[size-1] = before, '"', '"'
	b = b[2+copy(b[2:], f.Key):]
	b[0], b[1], b[2] = '"', ':', '"'
	copy(b[3:], text)
	return size
}
