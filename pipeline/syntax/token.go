package syntax

import "temblor/codec/value"

type tokenKind uint8

const (
	endOfFile tokenKind = iota
	fault               // what the lexer could not read; always the last token
	keyword
	symbol
	identifier
	literal
	extractorText
	stringOpen
	stringText
	stringClose
	interpolationOpen
	interpolationClose
)

type token struct {
	Span
	kind tokenKind
	// text is a keyword, symbol or name, or the content of a string or extractor.
	text  string
	value value.Value
}

// is reports whether the token is the given keyword or symbol.
func (t *token) is(text string) bool {
	return (t.kind == keyword || t.kind == symbol) && t.text == text
}

func (t *token) describe() string {
	switch t.kind {
	case endOfFile:
		return "the end of the file"
	case stringOpen:
		return "a string"
	case extractorText:
		return "`|`"
	case identifier:
		return "`" + t.text + "`"
	default:
		return "`" + t.Excerpt() + "`"
	}
}

func isKeyword(word string) bool {
	switch word {
	case "absent", "and", "args", "as", "by", "case", "connect", "connector", "const", "copy", "create",
		"default", "define", "deploy", "drop", "each", "emit", "end", "erase", "event", "flow", "fn", "for",
		"from", "group", "having", "insert", "into", "intrinsic", "let", "match", "merge", "move", "not",
		"of", "operator", "or", "patch", "pipeline", "present", "recur", "script", "select", "set",
		"sliding", "state", "stream", "to", "tumbling", "update", "upsert", "use", "when", "where",
		"window", "with", "xor", "_":
		return true
	default:
		return false
	}
}

// symbols has longer ones before their prefixes.
var symbols = [...]string{
	"...", ">>>", "::", "=>", "==", "!=", "<=", ">=", "<<", ">>", "~=",
	",", ";", "(", ")", "[", "]", "{", "}", ".", ":", "=", "$", "+", "-", "*", "/", "%", "^", "&", "<", ">", "!", "~",
}

const configDirective = "#!config"

// precedence is higher for operators that bind tighter, and 0 for what is not a binary operator.
var precedence = map[Op]int{
	Or: 1, Xor: 2, And: 3, BitXor: 4, BitAnd: 5,
	Equal: 6, NotEqual: 6,
	Less: 7, LessOrEqual: 7, Greater: 7, GreaterOrEqual: 7,
	ShiftLeft: 8, ShiftRight: 8, ShiftRightZero: 8,
	Add: 9, Subtract: 9,
	Multiply: 10, Divide: 10, Remainder: 10,
}
