package terminal_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"temblor/agent/terminal"
)

func FuzzText(f *testing.F) {
	f.Add("plain words that wrap", uint8(7))
	f.Add("\x1b[2J\u009b\u202e\t\xff\x7f", uint8(3))
	f.Add("日本語の テキスト e\u0301", uint8(0))
	f.Fuzz(func(t *testing.T, text string, columns uint8) {
		line, width := terminal.Line(text), int(columns)
		quoted, _ := json.Marshal(text)
		safe := terminal.JSON(quoted)
		if strings.ContainsFunc(line+string(safe), func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
			t.Errorf("harmful: %q, %q", line, safe)
		}
		var before, after string
		if json.Unmarshal(quoted, &before) != nil || json.Unmarshal(safe, &after) != nil || before != after {
			t.Errorf("%s became %s", quoted, safe)
		}
		if cut := terminal.Cut(line, width); terminal.Width(cut) > width {
			t.Errorf("%q is wider than %d", cut, width)
		}
		lines := terminal.Wrap(line, width)
		for _, each := range lines {
			if terminal.Width(each) > max(width, 2) {
				t.Errorf("%q is wider than %d", each, width)
			}
		}
		if strings.ReplaceAll(strings.Join(lines, ""), " ", "") != strings.ReplaceAll(line, " ", "") {
			t.Errorf("%q was wrapped as %q", line, lines)
		}
	})
}

func TestCount(t *testing.T) {
	for n, want := range map[float64]string{0.5: "0.5", 12: "12", 99.96: "100", 999: "999", 999.6: "1k", 12_345: "12.3k", 9e18: "9E"} {
		if got := terminal.Count(n); got != want {
			t.Errorf("%v is %s, want %s", n, got, want)
		}
	}
}
