package syntax

import (
	"slices"
	"strings"

	"temblor/codec"
	"temblor/codec/spell"
)

// Parse reads a file of the given kind. Its error is an [*Error]. limits.Depth bounds the nesting,
// but never below the default: a low limit on recursion should not refuse ordinary programs.
func Parse(source *Source, kind FileKind, limits codec.Limits) (file *File, err error) {
	limits.Depth = max(limits.Depth, codec.DefaultLimits().Depth)
	p := &parser{limits: limits}
	p.tokens, p.fault = tokenise(source)
	defer Catch(&err)
	return p.file(kind), nil
}

// Catch, when deferred, turns a panic with an *Error into the result of the function. The phases
// of the compiler leave their deep recursions that way. Any other panic goes on.
func Catch(err *error) {
	switch thrown := recover().(type) {
	case nil:
	case *Error:
		*err = thrown
	default:
		panic(thrown)
	}
}

type parser struct {
	tokens []token
	fault  *Error
	at     int
	depth  int
	limits codec.Limits
}

func (p *parser) peek() *token { return &p.tokens[p.at] }

func (p *parser) peekSecond() *token { return &p.tokens[min(p.at+1, len(p.tokens)-1)] }

// next consumes a token, which the caller has seen not to be the last.
func (p *parser) next() *token {
	p.at++
	return &p.tokens[p.at-1]
}

// since returns the span from start to the latest token consumed.
func (p *parser) since(start Node) Span { return start.Where().To(&p.tokens[p.at-1]) }

func (p *parser) sees(texts ...string) bool { return slices.ContainsFunc(texts, p.peek().is) }

func (p *parser) accept(text string) bool {
	if !p.peek().is(text) {
		return false
	}
	p.at++
	return true
}

// expect consumes one of the given keywords or symbols.
func (p *parser) expect(texts ...string) *token {
	if !p.sees(texts...) {
		panic(p.unexpectedAmong(texts...))
	}
	return p.next()
}

func (p *parser) unexpectedAmong(texts ...string) *Error {
	last := len(texts) - 1
	wanted := "`" + texts[last] + "`"
	if last > 0 {
		wanted = "`" + strings.Join(texts[:last], "`, `") + "` or " + wanted
	}
	err := p.unexpected(wanted)
	if t := p.peek(); t.kind == identifier && len(t.text) > 1 {
		if closest := spell.Closest(t.text, texts); closest != "" {
			err.Hint = "did you mean `" + closest + "`?"
		}
	}
	return err
}

// unexpected describes the next token, which is not what was wanted.
func (p *parser) unexpected(wanted string) *Error {
	t := p.peek()
	if t.kind == fault {
		return p.fault
	}
	return Errorf(t, "expected %s, found %s", wanted, t.describe()).WithHint(p.commonSlip())
}

// commonSlip recognises habits from other languages at the next token.
func (p *parser) commonSlip() string {
	t, before := p.peek(), &p.tokens[max(p.at-1, 0)]
	switch {
	case t.is("&") && before.is("&"):
		return "logical and is written `and`"
	case t.kind == extractorText && t.text == "":
		return "logical or is written `or`"
	case t.is("="):
		return "compare with `==`, and assign with `let NAME = VALUE`"
	case t.is("/") && (p.peekSecond().is("/") || before.is("/")):
		return "comments start with `#`"
	case before.is("end") && t.kind == symbol && precedence[Op(t.text)] > 0:
		return "put the `match` or `for` in parentheses to use it as an operand"
	case before.kind == identifier && before.text == "if":
		return "there is no `if`: write `match CONDITION of case true => A case _ => B end`"
	case before.kind == identifier && before.text == "return":
		return "there is no `return`: the last expression is the result, and `emit` ends a script early"
	default:
		return ""
	}
}

// nest counts one level; defer unnest.
func (p *parser) nest() {
	if p.depth++; p.depth > p.limits.Depth {
		panic(At(p.peek(), p.limits.TooDeep()))
	}
}

func (p *parser) unnest() { p.depth-- }

func (p *parser) ident() Ident {
	t := p.peek()
	if t.kind == identifier {
		return Ident{p.next().Span, t.text}
	}
	err := p.unexpected("a name")
	switch t.kind {
	case keyword:
		err.Hint = "`" + t.text + "` is a keyword; put it in backticks to use it as a name"
	case stringOpen:
		err.Hint = "quote a name with backticks, not with double quotes"
	default:
	}
	panic(err)
}

// name reads `a::b::c`.
func (p *parser) name() Name {
	first := p.ident()
	n := Name{Base: first.Name}
	for p.accept("::") {
		n.Module, n.Base = append(n.Module, n.Base), p.ident().Name
	}
	n.Span = p.since(first)
	return n
}

// commaList reads items up to and including closer. A comma may follow the last.
func commaList[T any](p *parser, closer string, item func() T) []T {
	var items []T
	for !p.accept(closer) {
		items = append(items, item())
		if p.expect(",", closer).text == closer {
			break
		}
	}
	return items
}

// sequence reads one or more items with separators between them, up to the end of the file or one
// of the closers, which it leaves. A separator may follow the last.
func sequence[T any](p *parser, separators, closers []string, item func() T) []T {
	closed := func() bool { return p.sees(closers...) || len(closers) == 0 && p.peek().kind == endOfFile }
	var items []T
	for {
		items = append(items, item())
		if p.sees(separators...) {
			p.at++
		} else if !closed() {
			panic(p.unseparated(separators[0], closers))
		}
		if closed() {
			return items
		}
		if p.peek().kind == endOfFile {
			panic(p.unexpectedAmong(closers...))
		}
	}
}

// unseparated describes an item that runs into the next, and points at where it should have ended.
func (p *parser) unseparated(separator string, closers []string) *Error {
	err := p.unexpectedAmong(append([]string{separator}, closers...)...)
	switch end := p.tokens[p.at-1].End; {
	case err.Hint != "" || err == p.fault || p.peek().kind == endOfFile:
	case p.sees(","):
		err.Hint = "write `" + separator + "` here"
	default:
		err.Span.Start, err.Span.End, err.Hint = end, end, "is a `"+separator+"` missing here?"
	}
	return err
}
