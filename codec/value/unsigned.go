package value

// declaredUnsigned marks an integer that its wire format typed as unsigned.
const declaredUnsigned tag = 1 << 24

// Unsigned is Uint for formats that tell `7u` from `7i`. The result is an ordinary integer, which
// remembers the difference for as long as it is only moved about.
func Unsigned(n uint64) Value {
	v := Uint(n)
	v.tag |= declaredUnsigned
	return v
}

// IsUnsigned reports whether v came from Unsigned, or is too large to be signed.
func (v Value) IsUnsigned() bool { return v.tag&declaredUnsigned != 0 || v.Kind() == KindUint }
