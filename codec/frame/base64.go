package frame

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
)

var errBase64Truncated = errors.New("invalid base64: it ends in the middle of a byte")

// base64Decoder is the `base64` preprocessor. It passes over white space, reads on after padding,
// and does without padding at the end.
type base64Decoder struct {
	link
	group [4]byte
	size  int
	// safe is the last raw offset at which nothing was unfinished.
	safe int64
	// lost means that the rest of a line in a byte stream is being skipped after an error.
	lost bool
}

func (b *base64Decoder) put(p piece) {
	if p.extent == whole {
		out, _, err := b.decode(p.Data, true)
		if err != nil {
			b.reject(p.Frame, err)
			return
		}
		b.emit(p.derive(out, whole, p.at))
		return
	}
	b.safe = b.reader.settled
	for data := p.Data; ; {
		if b.lost {
			var found bool
			_, data, found = bytes.Cut(data, []byte{'\n'})
			b.lost = !found
		}
		out, used, err := b.decode(data, p.extent == final)
		if err == nil {
			b.emit(p.derive(out, p.extent, b.safe))
			break
		}
		b.emit(p.derive(out, partial, b.safe))
		data, b.lost = data[used:], true
		b.interrupt(Frame{Data: data}, err)
	}
	b.own[0] = part{origin: b.safe, open: b.size > 0 || b.lost}
}

// decode returns what it could decode, and after an error how much of data came before that.
func (b *base64Decoder) decode(data []byte, atEnd bool) (out []byte, used int, err error) {
	out = b.spare(base64.StdEncoding.DecodedLen(len(data)) + 2*len(b.group))
	if b.size == 0 {
		if all, err := base64.StdEncoding.AppendDecode(out, data); err == nil {
			return all, len(data), nil
		}
	}
	for i, c := range data {
		switch {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			continue
		case c == '=':
			out, err = b.endGroup(out)
		case 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '+' || c == '/':
			b.group[b.size] = c
			if b.size++; b.size == len(b.group) {
				out, err = b.endGroup(out)
			}
		default:
			b.size, err = 0, fmt.Errorf("invalid base64: unexpected %q at byte %d", data[i:i+1], i)
		}
		if err != nil {
			return out, i, err
		}
	}
	if atEnd {
		out, err = b.endGroup(out)
	}
	return out, len(data), err
}

func (b *base64Decoder) endGroup(out []byte) ([]byte, error) {
	group := b.group[:b.size]
	b.size = 0
	more, err := base64.RawStdEncoding.AppendDecode(out, group)
	if err != nil {
		return out, errBase64Truncated
	}
	return more, nil
}

func appendBase64(dst, data []byte, _ int64) []byte {
	return base64.StdEncoding.AppendEncode(dst, data)
}
