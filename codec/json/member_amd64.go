//go:build !noasm

package json

import (
	"unsafe"

	"temblor/codec/value"
	"temblor/codec/vector"
)

// putPlainMember writes the commonest member, a string that needs no escapes, after the end of dst,
// and returns its size. It returns 0 for any other, or if there is little room.
func putPlainMember(dst []byte, before byte, f *value.Field) int {
	key, text := f.Key, f.Value.Str()
	size := len(`,"":""`) + len(key) + len(text)
	if f.Value.Kind() != value.KindString || !f.HasPlainKey() || cap(dst)-len(dst) < size+vector.Block || !vector.Suits(key) || !vector.Suits(text) {
		return 0
	}
	to := (*byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(dst)), len(dst)))
	if *to = before; putMemberAVX2(to, key, text) || f.Value.IsPlain() {
		return size
	}
	return 0
}

// putMemberAVX2 writes `"key":"text"` after the byte at to, and up to a block more. It reports whether text has no specials.
//
//go:noescape
func putMemberAVX2(to *byte, key, text string) bool
