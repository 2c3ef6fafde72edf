package value

import "unsafe"

// Where the parts of a Field lie, for kernels in assembly. Its Key comes first.
const (
	FieldSize     = unsafe.Sizeof(Field{})
	FieldText     = unsafe.Offsetof(Field{}.Value) + unsafe.Offsetof(Value{}.ptr)
	FieldKind     = unsafe.Offsetof(Field{}.Value) + unsafe.Offsetof(Value{}.tag) // a byte
	FieldTextSize = FieldKind + 4                                                 // 32 bits
	FieldSpan     = unsafe.Offsetof(Field{}.span)                                 // 32 bits
	FieldPlainKey = unsafe.Offsetof(Field{}.plainKey)
	// PlainFlag is set in the 32 bits at FieldKind if the value IsPlain.
	PlainFlag = uint32(plain)
)
