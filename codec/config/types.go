package config

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"temblor/codec/spell"
	"temblor/codec/value"
)

func readDuration(v value.Value) (time.Duration, error) {
	d, err := time.ParseDuration(v.Str())
	if v.Kind() == value.KindInt {
		d, err = time.Duration(v.Int()), nil
	}
	if err != nil || d < 0 {
		return 0, &Error{Message: `expected nanoseconds, or a duration such as "1.5s"`}
	}
	return d, nil
}

// Size is a number of bytes. It is also a command-line flag value.
type Size int

var sizeUnits = []struct {
	name  string
	bytes int
}{
	{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {"GB", 1e9}, {"MB", 1e6}, {"kB", 1e3}, {"KB", 1e3}, {"B", 1},
}

var errSize = errors.New(`expected bytes, or a size such as "8MiB"`)

// Bind implements Binder.
func (s *Size) Bind(v value.Value) error {
	if v.Kind() == value.KindInt {
		return s.Set(strconv.FormatInt(v.Int(), 10))
	}
	return s.Set(v.Str())
}

// Set reads a size from text.
func (s *Size) Set(text string) error {
	scale := 1
	for _, unit := range sizeUnits {
		if digits, found := strings.CutSuffix(text, unit.name); found {
			text, scale = digits, unit.bytes
			break
		}
	}
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 0 || n > math.MaxInt/scale {
		return errSize
	}
	*s = Size(n * scale)
	return nil
}

// String writes the size in the largest unit that divides it.
func (s Size) String() string {
	for _, unit := range sizeUnits {
		if s > 0 && int(s)%unit.bytes == 0 {
			return strconv.Itoa(int(s)/unit.bytes) + unit.name
		}
	}
	return "0"
}

// Type names the flag's kind in help texts.
func (Size) Type() string { return "size" }

// Named is a codec or processor as users write it: a name, or {"name": ..., "config": ...}.
type Named struct {
	Name   string      `config:"name,required" doc:"Its name."`
	Config value.Value `config:"config" doc:"Its settings."`
}

// Bind implements Binder.
func (n *Named) Bind(v value.Value) error {
	type record Named
	switch v.Kind() {
	case value.KindString:
		*n = Named{Name: strings.Clone(v.Str())}
		return nil
	case value.KindRecord:
		return Bind(v, (*record)(n))
	default:
		return Expected("a name, or a record with `name` and `config`", v)
	}
}

// OneOf checks that name is among the choices for what it names, such as "codec".
func OneOf(what, name string, choices ...string) error {
	if slices.Contains(choices, name) {
		return nil
	}
	return &Error{Message: "unknown " + what + " `" + name + "`", Hint: spell.Hint(name, choices)}
}
