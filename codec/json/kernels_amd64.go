//go:build !noasm

package json

import (
	"temblor/codec/value"
	"temblor/codec/vector"
)

//nolint:unused // they are for the assembly, which sees only its own package
const (
	fieldSize     = value.FieldSize
	fieldText     = value.FieldText
	fieldTextSize = value.FieldTextSize
	fieldKind     = value.FieldKind
	fieldDetail   = value.FieldDetail
	newPlainKey   = value.NewPlainKey
	plainFlag     = value.PlainFlag
	kindString    = value.KindString
)

// putPlainMembers writes `,"key":"text"` for as many of the first fields as are the commonest
// kind, a new string that needs no escapes, and fit in room. It may spoil the rest of room.
func putPlainMembers(room []byte, fields []value.Field) (members, size int) {
	if !vector.Usable {
		return putPlainMemberPortably(room, &fields[0])
	}
	return putMembersAVX2(room, fields)
}

//go:noescape
func putMembersAVX2(room []byte, fields []value.Field) (members, size int)

func firstMisfit(s string) int {
	if !vector.Suits(s) {
		return firstMisfitPortably(s)
	}
	return min(firstMisfitAVX2(s), len(s))
}

//go:noescape
func firstMisfitAVX2(s string) int
