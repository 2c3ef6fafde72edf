package regex

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// The members of Unicode's `\w` and `\s`, to stand between brackets.
const (
	wordMembers  = `\pL\pM\p{Nl}\p{Nd}\p{Pc}\x{200C}\x{200D}\x{24B6}-\x{24E9}\x{1F130}-\x{1F149}\x{1F150}-\x{1F169}\x{1F170}-\x{1F189}`
	spaceMembers = `\t-\r\x{85}\pZ`
)

var (
	wordRanges  = sync.OnceValue(func() []rune { return rangesOf("[" + wordMembers + "]") })
	otherThanW  = sync.OnceValue(func() string { return complement(wordMembers) })
	otherThanS  = sync.OnceValue(func() string { return complement(spaceMembers) })
	errSetLogic = errors.New("invalid regular expression: nested classes and `&&` are not supported; write `\\[` or `\\&` for the character")
)

// The most bytes of rewritten pattern, in which each Unicode class stands for kilobytes of ranges.
const maxRewritten = 256 << 10

func rangesOf(class string) []rune {
	tree, _ := syntax.Parse(class, syntax.Perl) // only constants come here
	return tree.Rune
}

func complement(members string) string {
	var text []byte
	for ranges := rangesOf("[^" + members + "]"); len(ranges) > 0; ranges = ranges[2:] {
		text = fmt.Appendf(text, `\x{%x}-\x{%x}`, ranges[0], ranges[1])
	}
	return string(text)
}

// mode is the flags that regexp/syntax lacks.
type mode struct{ verbose, ascii bool }

// translator rewrites a pattern for regexp/syntax. Groups lose their names, which it keeps itself
// because it allows more of them.
type translator struct {
	rest      string
	out       []byte
	names     []string
	namedOnly bool
	inClass   bool
	mode      mode
	outer     []mode
}

func translate(pattern string, namedOnly bool) (rewritten string, names []string, err error) {
	t := translator{rest: pattern, names: []string{""}, namedOnly: namedOnly}
	for t.rest != "" {
		if err := t.step(); err != nil {
			return "", nil, err
		}
		if len(t.out) > maxRewritten {
			return "", nil, errTooLarge
		}
	}
	return string(t.out), t.names, nil
}

func (t *translator) write(s string) { t.out = append(t.out, s...) }

func (t *translator) skip(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) pass(n int) {
	t.write(t.rest[:n])
	t.rest = t.rest[n:]
}

func (t *translator) step() error {
	c, size := utf8.DecodeRuneInString(t.rest)
	switch {
	case t.mode.verbose && unicode.IsSpace(c):
		t.rest = t.rest[size:]
	case t.mode.verbose && c == '#':
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	case c == '\\' && len(t.rest) > 1:
		t.escape()
	case t.inClass:
		return t.member(c, size)
	case c == '[':
		t.inClass = true
		t.pass(1)
		if t.skip("^") {
			t.write("^")
		}
		if t.skip("]") {
			t.write(`\]`)
		}
	case t.skip("("):
		return t.group()
	case c == ')' && len(t.outer) > 0:
		t.mode, t.outer = t.outer[len(t.outer)-1], t.outer[:len(t.outer)-1]
		t.pass(1)
	default:
		t.pass(size)
	}
	return nil
}

func (t *translator) member(c rune, size int) error {
	if strings.HasPrefix(t.rest, "[:") {
		if end := strings.Index(t.rest[:min(len(t.rest), len("[:^xdigit:]"))], ":]"); end > 1 {
			t.pass(end + 2)
			return nil
		}
	}
	if c == '[' || strings.HasPrefix(t.rest, "&&") {
		return errSetLogic
	}
	t.inClass = c != ']'
	t.pass(size)
	return nil
}

func (t *translator) escape() {
	letter := t.rest[1]
	switch {
	case letter == 'Q' && !t.inClass:
		quoted, rest, _ := strings.Cut(t.rest, `\E`)
		t.write(quoted + `\E`)
		t.rest = rest
	case t.skip(`\u{`), t.skip(`\U{`):
		t.write(`\x{`)
	case letter == 'u' && len(t.rest) >= 6:
		t.codePoint(4)
	case letter == 'U' && len(t.rest) >= 10:
		t.codePoint(8)
	case t.mode.ascii || !strings.ContainsRune("dDsSwW", rune(letter)):
		t.pass(2)
	case t.inClass:
		t.write(classMembers(letter))
		if t.rest = t.rest[2:]; t.skip("-") {
			t.write(`\-`) // no range starts at a class
		}
	case letter < 'a':
		t.write("[^" + classMembers(letter|0x20) + "]")
		t.rest = t.rest[2:]
	default:
		t.write("[" + classMembers(letter) + "]")
		t.rest = t.rest[2:]
	}
}

func (t *translator) codePoint(digits int) {
	t.write(`\x{` + t.rest[2:2+digits] + "}")
	t.rest = t.rest[2+digits:]
}

func classMembers(letter byte) string {
	switch letter {
	case 'd':
		return `\p{Nd}`
	case 'D':
		return `\P{Nd}`
	case 's':
		return spaceMembers
	case 'S':
		return otherThanS()
	case 'w':
		return wordMembers
	default:
		return otherThanW()
	}
}

// group handles what follows an opening parenthesis.
func (t *translator) group() error {
	t.outer = append(t.outer, t.mode)
	switch {
	case t.skip("?="), t.skip("?!"), t.skip("?<="), t.skip("?<!"), t.skip("?>"):
		return errors.New("invalid regular expression: look-around and atomic groups are not supported")
	case t.skip("?P<"), t.skip("?<"):
		name, rest, closed := strings.Cut(t.rest, ">")
		if !closed || name == "" || strings.ContainsAny(name, `()\ `) {
			return fmt.Errorf("invalid regular expression: bad group name `%.40s`", name)
		}
		t.rest, t.names = rest, append(t.names, name)
		t.write("(?P<g>")
	case t.skip("?"):
		return t.flags()
	case t.namedOnly:
		t.write("(?:")
	default:
		t.names = append(t.names, "")
		t.write("(?P<g>") // a bare parenthesis could join with a later `?`
	}
	return nil
}

func (t *translator) flags() error {
	end := strings.IndexAny(t.rest, ":)")
	if end < 0 || strings.Trim(t.rest[:end], "imsUxu-") != "" {
		return fmt.Errorf("invalid regular expression: unknown flags in `(?%.10s`", t.rest)
	}
	on, off, _ := strings.Cut(t.rest[:end], "-")
	t.mode.verbose = (t.mode.verbose || strings.Contains(on, "x")) && !strings.Contains(off, "x")
	t.mode.ascii = (t.mode.ascii || strings.Contains(off, "u")) && !strings.Contains(on, "u")
	theirs := strings.NewReplacer("x", "", "u", "")
	t.write("(?" + strings.TrimSuffix(theirs.Replace(t.rest[:end]), "-"))
	if t.rest = t.rest[end:]; t.rest[0] == ')' {
		t.outer = t.outer[:len(t.outer)-1]
	}
	t.pass(1)
	return nil
}
