package syslog

import (
	"strings"
	"time"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

var (
	// Neither a host nor a tag holds these; text such as `key=value` or JSON does.
	notInTag  = wire.ControlsAnd(` :[="{`)
	notInHost = wire.ControlsAnd(` [="{,`)
)

// readBSD reads what follows the priority as RFC 3164, or as one of its dialects.
func (m *message) readBSD(s string, in *codec.Input, zone *time.Location) {
	s = skipSpaces(s)
	if m.priority >= 0 {
		s = m.cutCounters(s)
	}
	timestamp, rest, found := cutTime(s, in.Now, zone)
	if host, after := cutWord(s); !found && m.priority >= 0 && strings.HasSuffix(host, ":") && isHost(host[:len(host)-1]) {
		// Cisco names the host first. Only a counter, or its mnemonic after the time, tells that from a tag.
		timestamp, rest, found = cutTime(after, in.Now, zone)
		if found = found && (!m.sequence.IsNull() || strings.HasPrefix(rest, ": %")); found {
			m.hostname = host[:len(host)-1]
		}
	}
	switch {
	case found:
		m.timestamp, s = timestamp, skipSpaces(strings.TrimPrefix(rest, ":"))
		if m.hostname == "" {
			s = m.cutHost(s, strings.HasPrefix(rest, ":"))
		}
		m.structuredData, m.text = cutStructuredData(m.cutTag(s), in.Arena, 1)
	case m.priority >= 0 && wire.SkipDigits(s, 0) == 0: // an uptime is no tag
		m.text = m.cutTag(s)
	default:
		m.text = s
	}
}

// cutCounters cuts Cisco's `52: `, and the `000049: ` that a second counter adds. The first is the
// one in which a gap shows a lost message.
func (m *message) cutCounters(s string) string {
	s = strings.TrimPrefix(s, ": ")
	for range 2 {
		end := wire.SkipDigits(s, 0)
		n, ok := wire.Int(s[:end])
		if !ok || !strings.HasPrefix(s[end:], ": ") {
			break
		}
		if m.sequence.IsNull() {
			m.sequence = n
		}
		s = skipSpaces(s[end+1:])
	}
	return s
}

func isHost(word string) bool {
	return word != "" && word[0] != '%' && word[len(word)-1] != ':' && notInHost.Span(word) == len(word)
}

// cutHost takes the first word for the host, unless it is a tag or all there is. After a time that
// ends in a colon, as Cisco's does, a host is the exception and a tag must follow it.
func (m *message) cutHost(s string, onlyBeforeTag bool) string {
	word, rest := cutWord(s)
	if rest == "" || !isHost(word) || onlyBeforeTag && new(message).cutTag(rest) == rest {
		return s
	}
	if word != "-" {
		m.hostname = word
	}
	if strings.HasPrefix(rest, ": %") {
		return rest[2:]
	}
	return skipSpaces(rest)
}

// cutTag cuts `app:`, `app[7]:` or `app[7]`, and a space.
func (m *message) cutTag(s string) string {
	n := notInTag.Span(s)
	appname, procid, rest, closed := s[:n], "", s[n:], false
	if n > 0 && strings.HasPrefix(rest, "[") {
		if procid, rest, closed = strings.Cut(rest[1:], "]"); !closed || strings.Contains(procid, " ") {
			return s
		}
	}
	rest, colon := strings.CutPrefix(rest, ":")
	rest, space := strings.CutPrefix(rest, " ")
	// Demanding the space leaves `http://host` and `12:30` whole.
	if isTag := colon && closed || (colon || closed) && (space || rest == ""); !isTag {
		return s
	}
	m.appname, m.procid = appname, procid
	return rest
}

// cutStructuredData cuts the well-formed elements `[id name="value" ...]` that s begins with, each
// with at least the given number of parameters, and a space. It returns null if there are none.
func cutStructuredData(s string, arena *value.Arena, fewest int) (value.Value, string) {
	var elements *value.Record
	for strings.HasPrefix(s, "[") {
		id, parameters, rest := cutElement(s[1:], arena)
		if parameters == nil || parameters.Len() < fewest {
			break
		}
		if elements == nil {
			elements = arena.NewRecord(2)
		}
		if earlier, repeated := elements.OwnField(id); repeated {
			for _, parameter := range parameters.Items() {
				earlier.Array().Append(parameter)
			}
		} else {
			elements.Set(id, parameters.Value())
		}
		s = rest
	}
	if elements == nil {
		return value.Null(), s
	}
	return elements.Value(), strings.TrimPrefix(s, " ")
}

var notInName = wire.ControlsAnd(` =]"`)

// cutElement reads from after an element's bracket. The parameters are nil if it is malformed.
func cutElement(s string, arena *value.Arena) (id string, parameters *value.Array, rest string) {
	n := notInName.Span(s)
	id, s, parameters = s[:n], s[n:], arena.NewArray(4)
	for n > 0 {
		if s = skipSpaces(s); strings.HasPrefix(s, "]") {
			return id, parameters, s[1:]
		}
		n = notInName.Span(s)
		quoted, assigned := strings.CutPrefix(s[n:], "=")
		text, after, closed := wire.CutQuoted(skipSpaces(quoted))
		if !assigned || !closed {
			break
		}
		parameter := arena.NewRecord(1)
		parameter.AddDecoded(s[:n], value.String(unescape(text, arena)))
		parameters.AppendDecoded(parameter.Value())
		s = after
	}
	return "", nil, ""
}

// unescape leaves a backslash before anything but `"`, `\` and `]`, as the RFC demands.
func unescape(s string, arena *value.Arena) string {
	if strings.IndexByte(s, '\\') < 0 {
		return s
	}
	b := arena.Spare()
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && parameterEscapes[s[i+1]] {
			i++
		}
		b = append(b, s[i])
	}
	return arena.Commit(b)
}
