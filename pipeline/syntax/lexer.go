package syntax

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"temblor/codec/value"
)

type lexer struct {
	source *Source
	text   string
	at     int
	tokens []token
	// open holds the strings whose interpolations the lexer is inside, outermost first.
	open []openString
}

// tokenise returns tokens that end in endOfFile, or in a fault that err explains. The parser
// reports err only on reaching it, so that the first mistake in the file is the one shown.
func tokenise(source *Source) (tokens []token, err *Error) {
	l := &lexer{source: source, text: source.Text}
	for err == nil && l.skipBlanks() {
		err = l.token()
	}
	if err == nil && len(l.open) > 0 {
		err = l.unclosedInterpolation()
	}
	if err != nil {
		return append(l.tokens, token{Span: err.Span, kind: fault}), err
	}
	end := 0
	if n := len(l.tokens); n > 0 {
		end = l.tokens[n-1].End
	}
	return append(l.tokens, token{Span: Span{source, end, end}, kind: endOfFile}), nil
}

func (l *lexer) since(start int) Span { return Span{l.source, start, l.at} }

func (l *lexer) add(kind tokenKind, start int, text string) {
	l.tokens = append(l.tokens, token{Span: l.since(start), kind: kind, text: text})
}

func (l *lexer) addLiteral(start int, v value.Value) {
	l.tokens = append(l.tokens, token{Span: l.since(start), kind: literal, value: v})
}

func (l *lexer) sees(prefix string) bool { return strings.HasPrefix(l.text[l.at:], prefix) }

func (l *lexer) accept(prefix string) bool {
	if !l.sees(prefix) {
		return false
	}
	l.at += len(prefix)
	return true
}

func (l *lexer) takeWhile(holds func(rune) bool) string {
	start := l.at
	for l.at < len(l.text) {
		r, size := utf8.DecodeRuneInString(l.text[l.at:])
		if !holds(r) {
			break
		}
		l.at += size
	}
	return l.text[start:l.at]
}

// skipBlanks passes space and comments, and reports whether anything follows.
func (l *lexer) skipBlanks() bool {
	for {
		l.takeWhile(unicode.IsSpace)
		if !l.sees("#") || l.sees("#!") {
			return l.at < len(l.text)
		}
		l.takeWhile(func(r rune) bool { return r != '\n' })
	}
}

func startsName(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.Is(unicode.Nl, r) }

func continuesName(r rune) bool {
	return startsName(r) || unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Pc)
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func (l *lexer) token() *Error {
	start := l.at
	r, size := utf8.DecodeRuneInString(l.text[l.at:])
	switch {
	case startsName(r):
		l.word()
		return nil
	case isDigit(r):
		return l.number()
	case r == '`':
		return l.quotedName()
	case r == '"':
		return l.openString()
	case r == '|':
		return l.extractor()
	case l.accept(configDirective + " "):
		l.add(keyword, start, configDirective)
		return nil
	case r == '#':
		l.at += len("#!")
		return Errorf(l.since(start), "unknown directive").WithHint("write `#!config NAME = VALUE`, or `# ` to start a comment")
	}
	if n := len(l.open); n > 0 && (r == '{' || r == '}') {
		inner := &l.open[n-1]
		switch {
		case r == '{':
			inner.braces++
		case inner.braces > 0:
			inner.braces--
		default:
			return l.closeInterpolation()
		}
	}
	for _, s := range symbols {
		if l.accept(s) {
			l.add(symbol, start, s)
			return nil
		}
	}
	l.at += size
	err := Errorf(l.since(start), "unexpected character %q", r)
	if strings.ContainsRune("'‘’“”", r) {
		err.Hint = `strings go in plain double quotes: "text"`
	}
	return err
}

func (l *lexer) word() {
	start := l.at
	switch word := l.takeWhile(continuesName); {
	case word == "null":
		l.addLiteral(start, value.Null())
	case word == "true" || word == "false":
		l.addLiteral(start, value.Bool(word == "true"))
	case isKeyword(word):
		l.add(keyword, start, word)
	default:
		l.add(identifier, start, word)
	}
}

func (l *lexer) quotedName() *Error {
	start := l.at
	l.at++
	name := l.takeWhile(func(r rune) bool { return r != '`' && r != '\n' })
	if !l.accept("`") {
		return Errorf(l.since(start), "this name is never closed").WithHint("end it with a backtick on the same line")
	}
	l.add(identifier, start, name)
	return nil
}

func (l *lexer) number() *Error {
	start := l.at
	digits := func(r rune) bool { return isDigit(r) || r == '_' }
	isHex, isFloat := l.accept("0x"), false
	if !isHex {
		l.takeWhile(digits)
		if isFloat = !l.sees("..") && l.accept("."); isFloat {
			l.takeWhile(digits)
		}
		if l.accept("e") || l.accept("E") {
			isFloat = true
			_ = l.accept("+") || l.accept("-")
		}
	}
	l.takeWhile(continuesName)
	text := strings.ReplaceAll(l.text[start:l.at], "_", "")
	if isFloat {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return Errorf(l.since(start), "this is not a valid float").WithHint("floats look like `1.5` or `1.5e-3`, and go up to 1.7e308")
		}
		l.addLiteral(start, value.Float(f))
		return nil
	}
	base := 10
	if isHex {
		text, base = text[len("0x"):], 16
	}
	n, err := strconv.ParseUint(text, base, 64)
	if err != nil {
		return Errorf(l.since(start), "this is not a valid integer").WithHint("integers look like `1_000` or `0xff`, and fit 64 bits")
	}
	l.addLiteral(start, value.Uint(n))
	return nil
}
