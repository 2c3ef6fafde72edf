package prometheus

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"temblor/codec"
	"temblor/codec/influx"
	"temblor/codec/value"
)

const nameLabel = "__name__"

// samples is the codec between the scraper and the workers. A frame is the target's instance, a
// space, and one sample in the text exposition format.
type samples struct {
	job         string
	honorLabels bool
}

func (s samples) NewDecoder(codec.Demand) codec.Decoder { return s }
func (samples) NewEncoder() codec.Encoder               { return nil }
func (samples) Traits() codec.Traits                    { return codec.Traits{Name: "prometheus"} }

var keyValue = value.NewKey("value")

func (s samples) Decode(frame []byte, in *codec.Input) (value.Value, error) {
	instance, line, _ := strings.Cut(value.Borrow(frame), " ")
	if !utf8.Valid(frame) {
		return value.Null(), errors.New("the sample is not valid UTF-8")
	}
	p := parser{line: line, arena: in.Arena, labels: in.Arena.NewRecord(8), timestamp: in.Now}
	if err := p.sample(); err != nil {
		return value.Null(), fmt.Errorf("column %d of the sample: %w", p.at+1, err)
	}
	s.attach(&p, "instance", instance)
	s.attach(&p, "job", s.job)
	fields := in.Arena.NewRecord(1)
	fields.AddOwned(&keyValue, value.Float(p.value))
	return influx.Point(in.Arena, p.name, p.labels, fields, value.Int(p.timestamp)), nil
}

// attach adds one of the target's labels. As in Prometheus, the sample's own of that name is renamed.
func (s samples) attach(p *parser, key, text string) {
	if text == "" {
		return
	}
	own, clash := p.labels.Get(key)
	if !clash {
		p.labels.AddDecoded(key, value.String(text))
	} else if !s.honorLabels {
		renamed := key
		for clash {
			renamed = p.arena.Commit(append(append(p.arena.Spare(), "exported_"...), renamed...))
			_, clash = p.labels.Get(renamed)
		}
		p.labels.Set(renamed, own)
		p.labels.Set(key, value.String(text))
	}
}

// parser reads `name{label="text",...} value [milliseconds]`. Any name may be quoted; the metric's
// then stands among the labels.
type parser struct {
	line  string
	at    int
	arena *value.Arena

	name      string
	labels    *value.Record
	value     float64
	timestamp int64
}

func (p *parser) sample() error {
	p.skipBlanks()
	p.name = p.bareName()
	if named := p.at; p.take('{') {
		if err := p.labelSet(); err != nil {
			return err
		}
	} else if p.at == named && p.name != "" && p.at < len(p.line) {
		return errors.New("this cannot be part of a metric's name")
	}
	if p.name == "" {
		return errors.New("expected a metric's name")
	}
	var ok bool
	if p.value, ok = parseValue(p.word()); !ok {
		return errors.New("expected a number")
	}
	if text := p.word(); text != "" {
		const perMilli = int64(time.Millisecond)
		ms, err := strconv.ParseInt(text, 10, 64)
		if err != nil || ms > math.MaxInt64/perMilli || ms < math.MinInt64/perMilli {
			return errors.New("expected a timestamp in milliseconds")
		}
		p.timestamp = ms * perMilli
	}
	if p.word() != "" {
		return errors.New("expected the end of the line")
	}
	return nil
}

func (p *parser) labelSet() error {
	for !p.take('}') {
		if err := p.label(); err != nil {
			return err
		}
		if p.take('}') {
			break
		}
		if !p.take(',') {
			return errors.New("expected `,` or `}`")
		}
	}
	return nil
}

func (p *parser) label() (err error) {
	var key, text string
	quoted := p.take('"')
	if !quoted {
		key = p.bareName()
	} else if key, err = p.quoted(); err != nil {
		return err
	}
	switch {
	case key == "":
		return errors.New("expected a label's name")
	case p.take('='):
		if !p.take('"') {
			return errors.New("expected a quoted value")
		}
		if text, err = p.quoted(); err != nil {
			return err
		}
	case quoted:
		key, text = nameLabel, key
	default:
		return errors.New("expected `=`")
	}
	switch _, repeated := p.labels.Get(key); {
	case repeated || key == nameLabel && p.name != "":
		return fmt.Errorf("the label %.100q is repeated", key)
	case key == nameLabel:
		p.name = text
	case text != "": // an empty label is the same as none
		p.labels.AddDecoded(key, value.String(text))
	}
	return nil
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' }

func (p *parser) skipBlanks() {
	for p.at < len(p.line) && isBlank(p.line[p.at]) {
		p.at++
	}
}

// take skips blanks, and then c if it is next.
func (p *parser) take(c byte) bool {
	if p.skipBlanks(); p.at == len(p.line) || p.line[p.at] != c {
		return false
	}
	p.at++
	return true
}

func (p *parser) bareName() string {
	rest, n := p.line[p.at:], 0
	for ; n < len(rest); n++ {
		if c := rest[n]; (c|0x20)-'a' >= 26 && c != '_' && c != ':' && (c-'0' > 9 || n == 0) {
			break
		}
	}
	p.at += n
	return rest[:n]
}

func (p *parser) word() string {
	p.skipBlanks()
	start := p.at
	for p.at < len(p.line) && !isBlank(p.line[p.at]) {
		p.at++
	}
	return p.line[start:p.at]
}

// quoted reads from after an opening quote to after the closing one.
func (p *parser) quoted() (string, error) {
	rest := p.line[p.at:]
	if end := strings.IndexByte(rest, '"'); end >= 0 && strings.IndexByte(rest[:end], '\\') < 0 {
		p.at += end + 1
		return rest[:end], nil
	}
	text := p.arena.Spare()
	for i := 0; i < len(rest); i++ {
		c := rest[i]
		if c == '"' {
			p.at += i + 1
			return p.arena.Commit(text), nil
		}
		// Prometheus keeps any other backslash as it is.
		if c == '\\' && i+1 < len(rest) {
			if escape := strings.IndexByte(`\"n`, rest[i+1]); escape >= 0 {
				c = "\\\"\n"[escape]
				i++
			}
		}
		text = append(text, c)
	}
	return "", errors.New("the quote is never closed")
}

func parseValue(text string) (float64, bool) {
	const exactDigits = 15
	n, i := int64(0), 0
	for ; i < min(len(text), exactDigits) && text[i]-'0' <= 9; i++ {
		n = n*10 + int64(text[i]-'0')
	}
	if i == len(text) {
		return float64(n), i > 0
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil && !strings.ContainsAny(text, "pP_") // Go's hexadecimal floats
}
