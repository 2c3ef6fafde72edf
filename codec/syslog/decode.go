package syslog

import (
	"strings"
	"time"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/codec/vector"
)

var (
	keyHostname        = value.NewKey("hostname")
	keySeverity        = value.NewKey("severity")
	keyFacility        = value.NewKey("facility")
	keyTimestamp       = value.NewKey("timestamp")
	keyProtocol        = value.NewKey("protocol")
	keyProtocolVersion = value.NewKey("protocol_version")
	keyAppname         = value.NewKey("appname")
	keyMsgid           = value.NewKey("msgid")
	keyStructuredData  = value.NewKey("structured_data")
	keyProcid          = value.NewKey("procid")
	keySequence        = value.NewKey("sequence")
	keyMsg             = value.NewKey("msg")
)

type decoder struct{ zone *time.Location }

// message is the parts of one message. Absent ones are empty or null.
type message struct {
	priority, version                      int // -1 and 0 if absent
	hostname, appname, procid, msgid, text string
	timestamp, sequence, structuredData    value.Value
	plain                                  bool // no part needs escapes in JSON
}

func (d decoder) decode(frame []byte, in *codec.Input) (value.Value, error) {
	for n := len(frame); n > 0 && (frame[n-1] == '\n' || frame[n-1] == '\r' || frame[n-1] == 0); n-- {
		frame = frame[:n-1]
	}
	for len(frame) > 0 && wire.IsSpace(frame[0]) {
		frame = frame[1:]
	}
	if len(frame) == 0 {
		return value.Null(), codec.ErrNoEvent
	}
	text := value.Borrow(frame)
	m := message{plain: json.IsPlainASCII(text)}
	if !m.plain {
		text = wire.Text(frame, in)
	}
	m.priority, text = cutPriority(text)
	if m.priority < 0 || !m.readIETF(text, in.Arena, d.zone) {
		m.readBSD(text, in, d.zone)
	}
	return m.record(in), nil
}

// cutNumber cuts a number of up to most digits from the front of s. It is -1 if there is none.
func cutNumber(s string, most int) (n int, rest string) {
	i := 0
	for ; i < len(s) && wire.IsDigit(s[i]); i++ {
		if i == most {
			return -1, s
		}
		n = n*10 + int(s[i]-'0')
	}
	if i == 0 {
		return -1, s
	}
	return n, s[i:]
}

func cutPriority(s string) (priority int, rest string) {
	if s[0] == '<' {
		if n, rest := cutNumber(s[1:], 3); n >= 0 && n < len(facilities)*len(severities) && strings.HasPrefix(rest, ">") {
			return n, rest[1:]
		}
	}
	return -1, s
}

var space = vector.SetOf(" ")

// cutWord cuts s at its first space.
func cutWord(s string) (word, rest string) {
	i := space.Index(s)
	return s[:i], s[min(i+1, len(s)):]
}

// header is the fields of a header, with a space after each.
type header struct {
	text   string
	spaces vector.Marks
}

// field returns the field at i, in which a hyphen stands for nothing, and where the next begins.
func (h header) field(i int) (field string, next int) {
	end := h.spaces.Next(i)
	if field = h.text[i:end]; field == "-" {
		field = ""
	}
	return field, min(end+1, len(h.text))
}

func skipSpaces(s string) string {
	for s != "" && s[0] == ' ' {
		s = s[1:]
	}
	return s
}

// readIETF reads what follows the priority, or leaves m alone if that is not RFC 5424.
func (m *message) readIETF(s string, arena *value.Arena, zone *time.Location) bool {
	version, s := cutNumber(s, 3)
	if version < 1 || !strings.HasPrefix(s, " ") {
		return false
	}
	timestamp, rest, found := cutISOTime(s[1:], zone)
	if !found {
		rest, found = strings.CutPrefix(s[1:], "-")
	}
	if !found || !strings.HasPrefix(rest, " ") {
		return false
	}
	m.version, m.timestamp = version, timestamp
	h, i := header{rest, space.Mark(arena.Alloc(vector.MarksSize(len(rest))), rest)}, 1
	m.hostname, i = h.field(i)
	m.appname, i = h.field(i)
	m.procid, i = h.field(i)
	m.msgid, i = h.field(i)
	rest = rest[i:]
	if rest == "-" || strings.HasPrefix(rest, "- ") {
		rest = rest[min(2, len(rest)):]
	} else {
		m.structuredData, rest = cutStructuredData(rest, arena, 0)
	}
	m.text = strings.TrimPrefix(rest, "\ufeff")
	return true
}

func (m *message) record(in *codec.Input) value.Value {
	r := in.Arena.NewRecord(12)
	if m.hostname != "" {
		m.add(r, &keyHostname, m.hostname)
	} else if in.Peer != "" {
		r.AddOwned(&keyHostname, value.String(in.Peer))
	}
	if m.priority >= 0 {
		r.AddOwned(&keySeverity, value.PlainString(severities[m.priority%len(severities)]))
		r.AddOwned(&keyFacility, value.PlainString(facilities[m.priority/len(severities)]))
	}
	addPresent(r, &keyTimestamp, m.timestamp)
	if m.version > 0 {
		r.AddOwned(&keyProtocol, value.PlainString(protocolIETF))
		r.AddOwned(&keyProtocolVersion, value.Int(int64(m.version)))
	} else {
		r.AddOwned(&keyProtocol, value.PlainString(protocolBSD))
	}
	m.add(r, &keyAppname, m.appname)
	m.add(r, &keyMsgid, m.msgid)
	addPresent(r, &keyStructuredData, m.structuredData)
	m.add(r, &keyProcid, m.procid)
	addPresent(r, &keySequence, m.sequence)
	m.add(r, &keyMsg, m.text)
	return r.Value()
}

func (m *message) add(r *value.Record, key *value.Key, part string) {
	if part == "" {
		return
	}
	v := value.String(part)
	if m.plain {
		v = value.PlainString(part)
	}
	r.AddOwned(key, v)
}

func addPresent(r *value.Record, key *value.Key, v value.Value) {
	if !v.IsNull() {
		r.AddOwned(key, v)
	}
}
