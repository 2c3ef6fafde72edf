// Package traces tells which lines of a log belong to one stack trace. Each language has a small
// state machine that looks only at how a line starts and ends.
//
// A trace also joins the log line before it, but only if that line speaks of an error. A trace that
// a crash printed after an unrelated line is a record of its own.
package traces

import (
	"strings"

	"temblor/codec/config"
)

// State is what a Rule remembers within a record. It is zero when no record is open.
type State uint8

const (
	outside   State = iota // no trace has begun
	inside                 // in a trace
	concluded              // after a Python exception's own line
	chained                // after a sentence that leads to another Python trace
)

// Rule reports whether line, which is not empty, continues record. If it does not, it leaves the
// state of the record that line starts.
type Rule func(state *State, record, line string) bool

// Preset returns the Rule for a language. The error is a *config.Error.
func Preset(language string) (Rule, error) {
	switch language {
	case "java":
		return java, nil
	case "python":
		return python, nil
	case "go":
		return golang, nil
	}
	return nil, config.OneOf("preset", language, "java", "python", "go")
}

func indented(line string) bool { return line[0] == ' ' || line[0] == '\t' }

func hasAnyPrefix(line string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(line, prefix) {
			return true
		}
	}
	return false
}

// begin enters a trace at its first line, and reports whether that joins record.
func begin(state *State, record string) bool {
	joins := *state == outside && speaksOfError(record)
	*state = inside
	return joins
}

// speaksOfError looks for a telling word, in either case, near the start of record.
func speaksOfError(record string) bool {
	const reach = 256
	record = record[:min(len(record), reach)]
	for i := range len(record) {
		for _, word := range [...]string{"err", "warn", "fatal", "severe", "critical", "exception", "fail", "panic"} {
			if record[i]|0x20 == word[0] && strings.EqualFold(record[i:min(len(record), i+len(word))], word) &&
				(i == 0 || !isLetter(record[i-1])) {
				return true
			}
		}
	}
	return false
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func java(state *State, record, line string) bool {
	switch {
	case indented(line) || hasAnyPrefix(line, "Caused by: ", "Suppressed: "):
		*state = inside
		return true
	case namesThrowable(line):
		return begin(state, record)
	case strings.HasPrefix(line, "Exception in thread "):
		*state = inside
		return false
	}
	*state = outside
	return false
}

// namesThrowable reports whether line starts with a qualified class name such as java.io.IOException.
func namesThrowable(line string) bool {
	end := 0
	for end < len(line) && (isLetter(line[end]) || end > 0 && strings.IndexByte("._$0123456789", line[end]) >= 0) {
		end++
	}
	name := line[:end]
	if end < len(line) && line[end] != ':' || !strings.Contains(name, ".") {
		return false
	}
	return strings.Contains(name, "Exception") || strings.Contains(name, "Error") || strings.Contains(name, "Throwable")
}

func python(state *State, record, line string) bool {
	switch {
	case indented(line):
		return true
	case strings.HasPrefix(line, "Traceback (most recent call last):"):
		if *state == chained {
			*state = inside
			return true
		}
		return begin(state, record)
	case *state == inside:
		*state = concluded
		return true
	case hasAnyPrefix(line, "During handling of the above exception, ", "The above exception was the direct cause "):
		*state = chained
		return true
	}
	*state = outside
	return false
}

func golang(state *State, record, line string) bool {
	switch {
	case indented(line):
		return true
	case hasAnyPrefix(line, "panic: ", "fatal error: ", "SIGQUIT: ", "SIGSEGV: ", "SIGABRT: "):
		*state = inside
		return false
	case strings.HasPrefix(line, "goroutine ") && strings.HasSuffix(line, "]:"):
		return *state == inside || begin(state, record)
	case *state == inside && (isCall(line) ||
		hasAnyPrefix(line, "created by ", "[signal ", "PC=", "runtime stack:", "exit status ", "...", "[originating from ")):
		return true
	}
	*state = outside
	return false
}

// isCall reports whether line is like main.(*server).run(0x1, {0x2, 0x3}).
func isCall(line string) bool {
	name, _, _ := strings.Cut(line, "(")
	return strings.HasSuffix(line, ")") && len(name) < len(line) && name != "" && !strings.Contains(name, " ")
}
