//go:build !amd64 || noasm

package json

import "temblor/codec/value"

func putPlainMembers(room []byte, fields []value.Field) (members, size int) {
	return putPlainMemberPortably(room, &fields[0])
}

func firstMisfit(s string) int { return firstMisfitPortably(s) }
