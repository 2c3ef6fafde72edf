package spell_test

import (
	"testing"

	"temblor/codec/spell"
)

func TestHint(t *testing.T) {
	names := []string{"url", "buf_size", "backlog"}
	for name, want := range map[string]string{
		"ulr":     "did you mean `url`?",
		"URL":     "did you mean `url`?",
		"bufsize": "did you mean `buf_size`?",
		"colour":  "choose from `url`, `buf_size`, `backlog`",
	} {
		if got := spell.Hint(name, names); got != want {
			t.Errorf("Hint(%q) = %q, want %q", name, got, want)
		}
	}
}
