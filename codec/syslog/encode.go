package syslog

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

// RFC 5424's limits on the header fields and on the names in structured data.
const (
	longestHostname = 255
	longestAppname  = 48
	longestProcid   = 128
	longestName     = 32
)

var (
	parameterEscapes = wire.NewByteSet(`"\]`)
	frameEnds        = wire.NewByteSet("\n\r\x00")
	parameterBreaks  = wire.NewByteSet("\n\r\x00\"\\]")
	notInField       = wire.ControlsAnd(" ")
	notInProcid      = wire.ControlsAnd(" []:")
)

type encoder struct {
	zone           *time.Location
	keepLineBreaks bool
}

func (e encoder) write(w *wire.Writer, event value.Value) {
	if !w.Event(event) {
		return
	}
	switch protocol := w.Optional(event, "protocol", value.KindString).Str(); protocol {
	case protocolIETF, "":
		e.writeIETF(w, event)
	case protocolBSD:
		e.writeBSD(w, event)
	default:
		w.Refuse(protocol, "is no protocol: expected RFC5424 or RFC3164")
	}
	if text := wire.Member(event, "msg"); text.Kind() == value.KindString {
		w.Byte(' ')
		e.writeText(w, text.Str(), frameEnds)
	} else if !text.IsNull() {
		w.Byte(' ')
		w.JSON(text)
	}
}

// code returns the number of the facility or severity under key, given by name or by number.
// If it is absent that is fallback, and an error if fallback is negative.
func code(w *wire.Writer, event value.Value, key string, names []string, fallback int) int64 {
	v := wire.Member(event, key)
	n := int64(slices.Index(names, v.Str()))
	if v.Kind() == value.KindInt {
		n = v.Int()
	} else if v.IsNull() {
		n = int64(fallback)
	}
	if n < 0 || n >= int64(len(names)) {
		w.Refuse(key, "must be one of "+strings.Join(names, ", ")+", or its number")
	}
	return n
}

func writePriority(w *wire.Writer, event value.Value, facility, severity int) {
	w.Byte('<')
	w.Int(code(w, event, "facility", facilities[:], facility)*int64(len(severities)) + code(w, event, "severity", severities[:], severity))
	w.Byte('>')
}

func (e encoder) writeIETF(w *wire.Writer, event value.Value) {
	writePriority(w, event, -1, -1)
	version := w.Optional(event, "protocol_version", value.KindInt)
	if version.IsNull() {
		version = value.Int(1)
	} else if version.Int() < 1 || version.Int() > 999 {
		w.Refuse("protocol_version", "must be from 1 to 999")
	}
	w.Int(version.Int())
	w.Byte(' ')
	if timestamp := w.Optional(event, "timestamp", value.KindInt); timestamp.IsNull() {
		w.Byte('-')
	} else {
		writeISOTime(w, time.Unix(0, timestamp.Int()).UTC())
	}
	writeField(w, event, "hostname", notInField, longestHostname)
	writeField(w, event, "appname", notInField, longestAppname)
	writeField(w, event, "procid", notInField, longestProcid)
	writeField(w, event, "msgid", notInField, longestName)
	if !e.writeStructuredData(w, event) {
		w.String(" -")
	}
}

// writeISOTime stops at microseconds, which is all that the RFC allows.
func writeISOTime(w *wire.Writer, t time.Time) {
	w.Out = t.AppendFormat(w.Out, time.RFC3339)
	w.Out = w.Out[:len(w.Out)-len("Z")]
	if micros := int64(t.Nanosecond() / 1e3); micros > 0 {
		point := len(w.Out)
		if micros%1e3 == 0 {
			w.Int(1e3 + micros/1e3)
		} else {
			w.Int(1e6 + micros)
		}
		w.Out[point] = '.'
	}
	w.String("+00:00")
}

func (e encoder) writeBSD(w *wire.Writer, event value.Value) {
	const user, notice = 1, 5
	writePriority(w, event, user, notice)
	timestamp := w.Optional(event, "timestamp", value.KindInt)
	if timestamp.IsNull() {
		timestamp = value.Int(time.Now().UnixNano()) // the format has no way to leave it out
	}
	w.Out = time.Unix(0, timestamp.Int()).In(e.zone).AppendFormat(w.Out, time.Stamp)
	appname, procid := wire.Member(event, "appname"), wire.Member(event, "procid")
	if !writeBSDHost(w, w.Optional(event, "hostname", value.KindString).Str()) && appname.IsNull() {
		w.String(" -")
	}
	if appname.IsNull() && procid.IsNull() {
		w.Byte(' ')
	} else {
		writeField(w, event, "appname", notInTag, longestAppname)
	}
	if !procid.IsNull() {
		bracket := len(w.Out)
		writeField(w, event, "procid", notInProcid, longestProcid)
		w.Out[bracket] = '['
		w.Byte(']')
	}
	w.Byte(':')
	e.writeStructuredData(w, event)
}

// writeBSDHost writes a space and the host, if there is one. A receiver takes a word for the tag
// unless it looks like a domain name, so this makes it one.
func writeBSDHost(w *wire.Writer, host string) bool {
	isPunctuation := func(r rune) bool { return r > 'z' || !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	host = strings.TrimRightFunc(host[:min(len(host), longestHostname)], isPunctuation)
	if host == "" {
		return false
	}
	w.Byte(' ')
	for _, r := range host {
		if isPunctuation(r) && r != '.' && r != '_' {
			r = '-'
		}
		w.Byte(byte(r))
	}
	return true
}

// writeField writes a space and the header field under key.
func writeField(w *wire.Writer, event value.Value, key string, forbidden *wire.ByteSet, longest int) {
	w.Byte(' ')
	switch v := wire.Member(event, key); {
	case v.IsInteger():
		w.JSON(v)
	case v.IsNull() || v.Kind() == value.KindString:
		writeName(w, v.Str(), forbidden, longest)
	default:
		w.Mismatch(key, "a string", v)
	}
}

// writeName makes name fit the header, which holds only so much printable ASCII.
func writeName(w *wire.Writer, name string, forbidden *wire.ByteSet, longest int) {
	if name == "" {
		w.Byte('-')
	}
	for _, r := range name {
		if longest--; longest < 0 {
			return
		}
		if r > '~' || forbidden[r] {
			r = '_'
		}
		w.Byte(byte(r))
	}
}

// writeStructuredData writes a space and the elements, if there are any. An element's parameters
// are a record, or an array of records so that a name can repeat.
func (e encoder) writeStructuredData(w *wire.Writer, event value.Value) bool {
	elements := wire.Fields(w.Optional(event, "structured_data", value.KindRecord))
	if len(elements) == 0 {
		return false
	}
	w.Byte(' ')
	for _, element := range elements {
		w.Byte('[')
		writeName(w, element.Key, notInName, longestName)
		if element.Value.Array() == nil {
			e.writeParameters(w, element.Key, element.Value)
		}
		for _, parameters := range wire.Items(element.Value) {
			if !e.writeParameters(w, element.Key, parameters) {
				return true
			}
		}
		w.Byte(']')
	}
	return true
}

func (e encoder) writeParameters(w *wire.Writer, id string, parameters value.Value) bool {
	if parameters.Record() == nil {
		w.Mismatch(id, "a record of parameters, or an array of them", parameters)
	}
	for _, parameter := range wire.Fields(parameters) {
		if !w.OK() {
			break
		}
		w.Byte(' ')
		writeName(w, parameter.Key, notInName, longestName)
		w.String(`="`)
		if v := parameter.Value; v.Kind() == value.KindString {
			e.writeText(w, v.Str(), parameterBreaks)
		} else if v.Kind() < value.KindString {
			w.JSON(v)
		} else {
			w.Mismatch(parameter.Key, "a string, a number or a bool to be a parameter", v)
		}
		w.Byte('"')
	}
	return w.OK()
}

// writeText writes what would end the frame in octal after a `#`, as rsyslog does, and the other
// special bytes after a backslash.
func (e encoder) writeText(w *wire.Writer, s string, special *wire.ByteSet) {
	for {
		n := special.Span(s)
		w.String(s[:n])
		if n == len(s) {
			return
		}
		switch c := s[n]; {
		case c >= ' ':
			w.Out = append(w.Out, '\\', c)
		case e.keepLineBreaks && c != 0:
			w.Byte(c)
		default:
			w.Out = append(w.Out, '#', '0', '0'+c>>3, '0'+c&7)
		}
		s = s[n+1:]
	}
}
