package socket

import (
	"errors"
	"strconv"
	"strings"

	"temblor/codec/config"
	"temblor/codec/value"
)

// permissions is a file mode. It is written as for chmod, starting from no permission at all.
type permissions uint32

var errPermissions = errors.New(`expected a mode such as "=660" or "u=rw,g+r"`)

// Bind implements config.Binder.
func (p *permissions) Bind(v value.Value) error {
	if v.Kind() != value.KindString {
		return config.Expected(`a string such as "=660"`, v)
	}
	*p = 0
	for clause := range strings.SplitSeq(v.Str(), ",") {
		who, operator, what := "", byte('='), clause
		if at := strings.IndexAny(clause, "=+-"); at >= 0 {
			who, operator, what = clause[:at], clause[at], clause[at+1:]
		} else if clause == "" || clause[0] > '7' {
			return errPermissions
		}
		if who == "" {
			who = "a"
		}
		classes, classesKnown := union(who, "ugoa", 0o700, 0o070, 0o007, 0o777)
		rights, rightsKnown := union(what, "rwx", 0o444, 0o222, 0o111)
		if octal, err := strconv.ParseUint(what, 8, 9); err == nil && who == "a" {
			rights, rightsKnown = permissions(octal), true
		}
		if !classesKnown || !rightsKnown {
			return errPermissions
		}
		switch operator {
		case '=':
			*p = *p&^classes | rights&classes
		case '+':
			*p |= rights & classes
		default:
			*p &^= rights & classes
		}
	}
	return nil
}

// union joins the bits that the letters of text stand for, and reports whether it knew them all.
func union(text, letters string, bits ...permissions) (joined permissions, known bool) {
	for _, letter := range text {
		i := strings.IndexRune(letters, letter)
		if i < 0 {
			return 0, false
		}
		joined |= bits[i]
	}
	return joined, true
}
