package value

// Equal reports whether a and b are of one kind and hold the same data. The order of a record's
// keys does not count.
func Equal(a, b Value) bool { return EqualFunc(a, b, sameScalar) }

// EqualFunc is Equal with the caller's rule for any pair that is not two arrays or two records.
func EqualFunc(a, b Value, same func(a, b Value) bool) bool {
	switch {
	case a.Kind() != b.Kind() || a.Kind() < KindArray:
		return same(a, b)
	case a.ptr == b.ptr:
		return true
	case a.Kind() == KindArray:
		left, right := a.Array().Items(), b.Array().Items()
		if len(left) != len(right) {
			return false
		}
		for i := range left {
			if !EqualFunc(left[i], right[i], same) {
				return false
			}
		}
		return true
	default:
		left, right := a.Record().Fields(), b.Record()
		if len(left) != right.Len() {
			return false
		}
		for i := range left {
			if other, found := right.Get(left[i].Key); !found || !EqualFunc(left[i].Value, other, same) {
				return false
			}
		}
		return true
	}
}

func sameScalar(a, b Value) bool {
	if a.Kind() != b.Kind() {
		return false
	}
	switch a.Kind() {
	case KindString, KindBytes:
		return a.text() == b.text()
	case KindFloat:
		return a.Float() == b.Float()
	default:
		return a.Int() == b.Int()
	}
}
