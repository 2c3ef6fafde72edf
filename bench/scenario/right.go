package scenario

import (
	"regexp"
	"slices"
	"strings"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
)

// parse returns a JSON object, or an empty one.
func parse(text string) *value.Record {
	var heap *value.Arena
	if v, _ := json.Parse(text, heap, codec.DefaultLimits()); v.Record() != nil {
		return v.Record().Own(heap)
	}
	return heap.NewRecord(0)
}

// Field returns a member of a JSON object, or null.
func Field(text, key string) value.Value {
	v, _ := parse(text).Get(key)
	return v
}

// SameJSON reports whether two texts hold the same object.
func SameJSON(in, out string) bool { return value.Equal(parse(in).Value(), parse(out).Value()) }

func reshaped(in, out string) bool {
	want := parse(in)
	level, _ := want.Delete("level")
	want.Delete("agent")
	want.Set("site", value.String("fra1"))
	want.Set("severity", level)
	return value.Equal(want.Value(), parse(out).Value())
}

func tagged(in, out string) bool {
	parts := func(line string) []string {
		return slices.Sorted(strings.FieldsFuncSeq(line, func(r rune) bool { return r == ',' || r == ' ' }))
	}
	return slices.Equal(parts(in+" site=fra1"), parts(out))
}

func captured() func(in, out string) bool {
	pattern := regexp.MustCompile(AccessPattern)
	return func(in, out string) bool {
		return hasStrings(parse(out), pattern.SubexpNames()[1:], pattern.FindStringSubmatch(in)[1:])
	}
}

func parsedSyslog(in, out string) bool {
	words := strings.SplitN(in, " ", 8)
	return hasStrings(parse(out), []string{"hostname", "appname", "procid", "msgid", "msg"}, append(words[2:6], words[7]))
}

func hasStrings(r *value.Record, keys, want []string) bool {
	return slices.EqualFunc(keys, want, func(key, text string) bool {
		got, _ := r.Get(key)
		return got.Str() == text
	})
}
