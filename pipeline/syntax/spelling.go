package syntax

import (
	"fmt"
	"strings"
)

// Spelling returns a text that two expressions share if they differ only in spacing and comments,
// or in writing `a.b` for `a["b"]`.
func Spelling(e Expr) string {
	var b strings.Builder
	if path, ok := e.(*Path); ok {
		b.WriteString(Spelling(path.Base))
		for _, s := range path.Segments {
			key, constant := s.Key, s.Index == nil
			if text, ok := s.Index.(*String); ok && s.Until == nil {
				key, constant = text.Constant()
			}
			if constant {
				fmt.Fprintf(&b, ".%q", key)
			} else {
				fmt.Fprintf(&b, "[%s]", spellTokens(s.Span))
			}
		}
		return b.String()
	}
	return spellTokens(e.Where())
}

func spellTokens(s Span) string {
	var b strings.Builder
	tokens, _ := tokenise(&Source{Text: s.Excerpt()}) // it was read once already
	for i := range tokens {
		t := &tokens[i]
		if t.kind == literal {
			t.text = t.Excerpt()
		}
		fmt.Fprintf(&b, "%d%q", t.kind, t.text)
	}
	return b.String()
}
