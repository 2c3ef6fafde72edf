package frame_test

import (
	"strings"
	"testing"
)

// codecCases are for the splitters that keep state of their own between frames.
func codecCases() []framingCase {
	long := strings.Repeat("x", 90)
	return []framingCase{
		{"oversized YAML", setup{codec: "yaml", event: 16}, "a: 1\n---\nb: " + long + "\nc:\n- 2\n----: 3\n...\nd: 4\n", []string{"a: 1\n", rejected, "d: 4\n"}, []int64{1, 2, 8}},
		{"oversized msgpack", setup{codec: "msgpack", event: 16}, "\x01\xd9\x5a" + long + "\xa1\n", []string{"\x01", rejected, "\xa1\n"}, nil},
		{"oversized syslog", setup{codec: "syslog", event: 16}, "4 <1>a93 <1>" + long + "4 <1>b<1>c\n", []string{"<1>a", rejected, "<1>b", "<1>c"}, nil},
		{"CSV", setup{codec: "csv", lines: true}, "\uFEFFa,\"b\r\nc\"\r\n\r\nd,e", []string{"a,\"b\r\nc\"", "d,e"}, []int64{1, 4}},
	}
}

func TestARefusedMessageDoesNotEatTheNext(t *testing.T) {
	for name, messages := range map[string][2]string{"msgpack": {"\xd9\x5ax", "\x01"}, "syslog": {"90 <1>a", "<1>b"}} {
		r, got := setup{codec: name, event: 16}.open(t)
		r.Message([]byte(messages[0]), 1)
		r.Message([]byte(messages[1]), 1)
		got.expect(t, rejected, messages[1])
	}
}
