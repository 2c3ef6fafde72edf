// Package journal records the state of a pipeline, so that another process can go on from it.
//
// Each stateful [Part] notes what changes in it, and writes only that when asked. A snapshot is the
// same thing measured from a fresh part, so one reader serves both. A [Book] joins the parts into
// numbered messages, and cuts those into checksummed frames; docs/formats.md has the layout.
//
// Until Journal is called the notes are nil pointers, whose methods do nothing.
package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"

	"temblor/codec"
)

// Part is the state of one node.
type Part interface {
	// Journal starts to note changes.
	Journal()
	// Changed reports whether there are any to save.
	Changed() bool
	// Save writes the changes and forgets them. If whole, there are none, and it writes everything.
	Save(w *Writer, whole bool)
	// Restore applies what one Save wrote.
	Restore(r *Reader)
}

// Version is that of the format which is written. Earlier ones must go on being read.
const Version = 1

const (
	headerSize   = 18
	checksumSize = 4
	pieceSize    = 256 << 10

	ofSnapshot = 1
	lastPiece  = 2
)

// ErrDamaged is the cause of an error for a record that Temblor did not write as it stands.
var ErrDamaged = errors.New("the saved state is damaged")

// header says which piece of which message a frame is.
type header struct {
	flags byte
	// serial counts the sets of changes so far. A snapshot has that of the last one in it.
	serial uint64
	piece  uint32
}

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

func (h header) appendFrame(dst, body []byte) []byte {
	start := len(dst)
	dst = binary.LittleEndian.AppendUint64(append(dst, Version, h.flags), h.serial)
	dst = binary.LittleEndian.AppendUint32(dst, h.piece)
	dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(body))), body...)
	return binary.LittleEndian.AppendUint32(dst, checksum(dst[start:]))
}

func cutFrame(record []byte) (h header, body, rest []byte, err error) {
	if record[0] > Version {
		return h, nil, nil, fmt.Errorf("the saved state has format version %d, and this release reads up to %d: it needs a later Temblor", record[0], Version)
	}
	room := len(record) - headerSize - checksumSize
	if room < 0 || int64(binary.LittleEndian.Uint32(record[14:])) > int64(room) {
		return h, nil, nil, fmt.Errorf("%w: a record is cut short", ErrDamaged)
	}
	end := headerSize + int(binary.LittleEndian.Uint32(record[14:]))
	if checksum(record[:end]) != binary.LittleEndian.Uint32(record[end:]) {
		return h, nil, nil, fmt.Errorf("%w: a record fails its checksum", ErrDamaged)
	}
	h = header{record[1], binary.LittleEndian.Uint64(record[2:]), binary.LittleEndian.Uint32(record[10:])}
	return h, record[headerSize:end], record[end+checksumSize:], nil
}

// Book is the parts of one pipeline. The zero Book has none.
type Book struct {
	names   []string
	parts   []Part
	on      bool
	serial  uint64
	changes Writer
	// held is changes that a snapshot has overtaken, and that AppendChanges still owes.
	held []byte

	// While restoring: the message that is being put together, and the header of its next piece.
	message  []byte
	expected header
	// covered is the serial of the restored snapshot.
	covered uint64
	begun   bool
	failure error
}

// Add adds a part under a name that no other has.
func (b *Book) Add(name string, p Part) { b.names, b.parts = append(b.names, name), append(b.parts, p) }

// Journal starts to note changes.
func (b *Book) Journal() {
	if b.on {
		return
	}
	b.on = true
	for _, p := range b.parts {
		p.Journal()
	}
}

// AppendChanges appends what has changed since it was last called, if anything has.
func (b *Book) AppendChanges(dst []byte) []byte {
	dst, b.held = append(dst, b.held...), nil
	if !b.on || !slices.ContainsFunc(b.parts, Part.Changed) {
		return dst
	}
	b.serial++
	b.write(&b.changes, 0, func(h header, body []byte) { dst = h.appendFrame(dst, body) })
	return dst
}

// Snapshot yields the whole state. Each record is valid until the next.
func (b *Book) Snapshot() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if len(b.parts) == 0 {
			return
		}
		b.held = b.AppendChanges(nil)
		var frame []byte
		wanted := true
		b.write(new(Writer), ofSnapshot, func(h header, body []byte) {
			if wanted {
				frame = h.appendFrame(frame[:0], body)
				wanted = yield(frame)
			}
		})
	}
}

func (b *Book) write(w *Writer, flags byte, deliver func(h header, body []byte)) {
	h, whole := header{flags: flags, serial: b.serial}, flags == ofSnapshot
	w.spill = func(piece []byte) {
		deliver(h, piece)
		h.piece++
	}
	for i, p := range b.parts {
		if whole || p.Changed() {
			w.Text(b.names[i])
			p.Save(w, whole)
		}
	}
	h.flags |= lastPiece
	deliver(h, w.buffer)
	w.buffer, w.spill = w.buffer[:0], nil
}

// Restore applies one or more whole frames. After an error the parts are of no use.
func (b *Book) Restore(record []byte, limits codec.Limits) error {
	if b.on {
		return errors.New("state cannot be restored once its journal is on")
	}
	for len(record) > 0 && b.failure == nil {
		var h header
		var body []byte
		if h, body, record, b.failure = cutFrame(record); b.failure == nil {
			b.failure = b.join(h, body, limits)
		}
	}
	return b.failure
}

// Restored returns an error if Restore has failed, or has had only the start of a snapshot.
func (b *Book) Restored() error {
	if b.failure == nil && b.expected.piece > 0 {
		return fmt.Errorf("%w: its last records are missing", ErrDamaged)
	}
	return b.failure
}

var errOrder = fmt.Errorf("%w: a record is missing, repeated or out of order", ErrDamaged)

func (b *Book) join(h header, body []byte, limits codec.Limits) error {
	last := h.flags&lastPiece != 0
	if h.flags &^= lastPiece; b.expected.piece == 0 {
		b.expected = header{flags: h.flags & ofSnapshot, serial: h.serial}
	}
	if h != b.expected {
		return errOrder
	}
	if b.expected.piece++; !last || h.piece > 0 {
		b.message = append(b.message, body...)
		body = b.message
	}
	if !last {
		return nil
	}
	b.message, b.expected = nil, header{}
	switch snapshot := h.flags == ofSnapshot; {
	case snapshot && !b.begun:
		b.covered = h.serial
	case !snapshot && h.serial <= b.covered:
		return nil
	case snapshot || h.serial != b.serial+1:
		return errOrder
	}
	b.begun, b.serial = true, h.serial
	return b.apply(newReader(body, limits))
}

func (b *Book) apply(r *Reader) error {
	for r.Left() > 0 {
		name := r.Text()
		i := slices.Index(b.names, name)
		if i < 0 {
			return fmt.Errorf("the saved state is for a node %.80q, which keeps none in this pipeline", name)
		}
		if b.parts[i].Restore(r); !r.OK() {
			return fmt.Errorf("%w, or is from another program: node `%s` cannot read its part", ErrDamaged, name)
		}
	}
	return nil
}
