package frame

import (
	"bytes"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"temblor/codec/config"
)

// CheckEncoding says whether name will do for DecodeOptions.Encoding.
func CheckEncoding(name string) error {
	_, err := lookUpEncoding(name)
	return err
}

// lookUpEncoding returns nil for UTF-8.
func lookUpEncoding(name string) (encoding.Encoding, error) {
	found, err := htmlindex.Get(name)
	switch {
	case name == "" || found == unicode.UTF8:
		return nil, nil
	case err != nil || found == encoding.Replacement:
		return nil, config.OneOf("encoding", name, "utf-8", "utf-16le", "utf-16be", "latin1", "windows-1252", "shift_jis", "gbk")
	}
	return found, nil
}

const (
	markUTF8    = "\xEF\xBB\xBF"
	markUTF16LE = "\xFF\xFE"
	markUTF16BE = "\xFE\xFF"
)

// textDecoder turns text into UTF-8, by its byte-order mark or else by the configured encoding.
type textDecoder struct {
	link
	configured encoding.Encoding
	decided    bool
	// recoding is nil for UTF-8, which passes untouched.
	recoding *recoding
	// carry is the start of a mark or a character that a read cut short.
	carry []byte
}

// decide picks the encoding from the first bytes, and returns the length of their mark.
func (t *textDecoder) decide(head []byte) int {
	chosen, mark := t.configured, 0
	switch {
	case len(head) == 0 || head[0] < markUTF8[0]:
	case bytes.HasPrefix(head, []byte(markUTF8)):
		chosen, mark = nil, len(markUTF8)
	case bytes.HasPrefix(head, []byte(markUTF16LE)):
		chosen, mark = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), len(markUTF16LE)
	case bytes.HasPrefix(head, []byte(markUTF16BE)):
		chosen, mark = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), len(markUTF16BE)
	}
	t.decided = true
	switch {
	case chosen == nil:
		t.recoding = nil
	case t.recoding == nil || t.recoding.encoding != chosen:
		t.recoding = &recoding{encoding: chosen, decoder: chosen.NewDecoder(), follower: chosen.NewDecoder()}
	default:
		t.recoding.decoder.Reset()
	}
	return mark
}

func mayBecomeMark(head []byte) bool {
	return len(head) < len(markUTF8) && strings.HasPrefix(markUTF8, string(head)) ||
		len(head) == 1 && (head[0] == markUTF16LE[0] || head[0] == markUTF16BE[0])
}

func (t *textDecoder) resume(head []byte) []byte {
	t.decide(head)
	return nil
}

func (t *textDecoder) put(p piece) {
	held := &t.own[0]
	if len(t.carry) > 0 {
		held.add(t.pool(), t.carry)
		held.add(t.pool(), p.Data)
		p.Data, p.at = held.data, held.origin
		t.carry = t.carry[:0]
		held.end()
	}
	if !t.decided {
		if p.extent == partial && mayBecomeMark(p.Data) {
			t.keep(&p)
			return
		}
		p.skip(t.decide(p.Data))
	}
	if t.recoding == nil {
		t.emit(p)
	} else {
		t.recode(&p)
	}
	t.decided = p.extent == partial
}

// keep carries p over to the next read. It is too little to count as held, or to shed.
func (t *textDecoder) keep(p *piece) {
	if t.carry = append(t.carry, p.Data...); len(t.carry) > 0 {
		t.own[0].begin(p.Frame, p.at)
	}
}

func (t *textDecoder) recode(p *piece) {
	// No encoding makes more than three bytes of UTF-8 from one.
	const expansion = 3
	c := t.recoding
	out := t.spare(expansion*len(p.Data) + expansion)
	// Decoders replace what is invalid, so their one error is a character cut short: the rest.
	made, used, _ := c.decoder.Transform(out[:cap(out)], p.Data, p.extent != partial)
	decoded := p.derive(out[:made], p.extent, p.at)
	if p.verbatim && p.extent == partial {
		c.raw, c.at, c.done = p.Data, p.at, 0
		decoded.recoding = c
	}
	t.emit(decoded)
	if decoded.recoding != nil {
		c.origin(made)
		c.raw = nil
	}
	p.skip(used)
	t.keep(p)
}

// recoding converts one stream to UTF-8, and finds the raw offsets of places in the result.
type recoding struct {
	encoding encoding.Encoding
	decoder  transform.Transformer
	// follower decodes the same input again, only as far as it is asked to.
	follower transform.Transformer
	// raw is what the follower has yet to read, from the raw offset at. It has made done bytes.
	raw     []byte
	at      int64
	done    int
	discard [256]byte
}

// origin returns the raw offset of byte i of the piece in progress.
func (c *recoding) origin(i int) int64 {
	for c.done < i {
		made, used, _ := c.follower.Transform(c.discard[:min(i-c.done, len(c.discard))], c.raw, false)
		if used == 0 {
			break
		}
		c.raw, c.at, c.done = c.raw[used:], c.at+int64(used), c.done+made
	}
	return c.at
}
