package value

import "unsafe"

// Where the parts of a Field lie, for kernels in assembly. Its Key comes first.
const (
	FieldSize     = unsafe.Sizeof(Field{})
	FieldText     = unsafe.Offsetof(Field{}.Value) + unsafe.Offsetof(Value{}.ptr)
	FieldKind     = unsafe.Offsetof(Field{}.Value) + unsafe.Offsetof(Value{}.tag) // a byte
	FieldTextSize = FieldKind + 4                                                 // 32 bits
	FieldDetail   = unsafe.Offsetof(Field{}.detail)
	// NewPlainKey is the word at FieldDetail if the key is plain, and the field has no JSON.
	NewPlainKey = uint64(plainKey)
	// PlainFlag is set in the 32 bits at FieldKind if the value IsPlain.
	PlainFlag = uint32(plain)
)
