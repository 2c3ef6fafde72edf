package tail

import (
	"bytes"
	"slices"

	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// holeSize is the least run of zeros that is taken for a hole. A writer that does not append
// leaves one when its file is truncated.
const holeSize = 16

// feed is a stream, and the parts of files that it has been given. One that holds an unfinished
// record passes from a rotated file to its successor.
type feed struct {
	stream *connector.Stream
	// pieces are those that are not yet settled, and always the last.
	pieces []piece
	// length is the stream's offset.
	length int64
	// ending is the last two bytes.
	ending [2]byte
}

// piece is a run of one file's bytes, which lies between start and end in the stream.
type piece struct {
	file       *file
	start, end int64
	// offset is the file's at start. The bytes between from and offset were skipped.
	from, offset int64
}

// newFeed returns nil if the start of the file is needed and cannot be read.
func (t *tailer) newFeed(f *file, offset int64) *feed {
	path := f.lineage.path
	stream := t.inlet.Open(connector.StreamOptions{
		Name: path, Origin: event.Origin{Scheme: "tremor-tail", Host: t.host, Path: []string{path}}, ManualTicks: true,
		Meta: func() value.Value {
			var heap *value.Arena
			valid, _ := heap.ValidUTF8(path)
			about, meta := heap.NewRecord(1), heap.NewRecord(1)
			about.Set("path", value.String(valid))
			meta.Set("tail", about.Value())
			return meta.Value()
		},
	})
	sound := true
	if stream.Resume(f.headBytes, offset); offset > 0 {
		stream.Recall(func(yield func([]byte) bool) { sound = t.recall(f, offset, yield) })
	}
	if !sound {
		stream.Abandon()
		return nil
	}
	return &feed{stream: stream, length: offset}
}

// recall yields an open file's bytes before end, past any hole that it starts with, and reports
// whether they were still its own.
func (t *tailer) recall(f *file, end int64, yield func([]byte) bool) bool {
	inHole := startsWithHole(f.headBytes)
	return t.reread(f, 0, end, func(_ int64, data []byte) bool {
		if inHole {
			data = bytes.TrimLeft(data, "\x00")
			inHole = len(data) == 0
		}
		return yield(data)
	}) && t.checkHead(f)
}

func startsWithHole(data []byte) bool {
	return len(data) >= holeSize && [holeSize]byte(data) == [holeSize]byte{}
}

// admit prepares f's feed for the bytes at offset, and returns those of them that are for the stream.
// It reports false if the file has gone astray.
func (t *tailer) admit(f *file, offset int64, data []byte) ([]byte, bool) {
	from, whole := offset, len(data)
	if f.feed == nil || f.feed.last().file != f {
		if startsWithHole(data) {
			data = bytes.TrimLeft(data, "\x00")
		} else if f.feed != nil && offset == 0 {
			data = trimByteOrderMark(data)
		}
		if offset += int64(whole - len(data)); len(data) == 0 {
			return nil, true
		}
		if f.feed == nil {
			if f.feed = t.newFeed(f, offset); f.feed == nil {
				return nil, false
			}
		}
		f.feed.pieces = append(f.feed.pieces, piece{file: f, start: f.feed.length, from: from, offset: offset})
	}
	d := f.feed
	d.length += int64(len(data))
	d.last().end = d.length
	for _, b := range data[max(0, len(data)-len(d.ending)):] {
		d.ending = [2]byte{d.ending[1], b}
	}
	return data, true
}

// dropFeed ends f's feed, if it has one, without its unfinished records.
func (f *file) dropFeed() {
	if f.feed != nil {
		f.feed.stream.Abandon()
		f.feed = nil
	}
}

func trimByteOrderMark(data []byte) []byte {
	for _, mark := range [...]string{"\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF"} {
		if rest, found := bytes.CutPrefix(data, []byte(mark)); found {
			return rest
		}
	}
	return data
}

func (d *feed) last() *piece { return &d.pieces[len(d.pieces)-1] }

// holding reports whether the stream has an unfinished record.
func (d *feed) holding() bool { return d.stream.Settled() < d.length }

// betweenLines reports whether the last byte ended a line, in UTF-8 or either UTF-16.
func (d *feed) betweenLines() bool { return d.ending[1] == '\n' || d.ending == [2]byte{'\n', 0} }

// resume returns where f would have to be read from for the stream's unfinished records, or else limit.
func (d *feed) resume(f *file, limit int64) int64 {
	settled := d.stream.Settled()
	for len(d.pieces) > 1 && d.pieces[0].end <= settled {
		d.pieces = slices.Delete(d.pieces, 0, 1)
	}
	for _, p := range d.pieces {
		switch {
		case p.file != f || p.end <= settled:
		case settled <= p.start:
			return min(limit, p.from)
		default:
			return min(limit, p.offset+settled-p.start)
		}
	}
	return limit
}
