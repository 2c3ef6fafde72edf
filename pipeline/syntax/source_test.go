package syntax_test

import (
	"testing"

	"temblor/pipeline/syntax"
)

func TestEveryKindOfLineEndIsRead(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		if got := syntax.NewSource("a", []byte("# note"+end+"event"+end)).Text; got != "# note\nevent\n" {
			t.Errorf("with %q the text is %q", end, got)
		}
	}
}
