// Package segment is an append-only log of checksummed records, kept in a folder of files.
//
// A record holds one or more entries, and entries are numbered without gaps across the whole log.
// A file is named after its first entry. Each record's header has a checksum of its own, which also
// covers its place in the file, so a reader that meets damage looks for the next true header and
// cannot be fooled by a record quoted inside another. The gap in the numbers says what was lost.
package segment

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sync"
)

// Format says what a log holds.
type Format struct {
	// Magic is the eight bytes that open each file.
	Magic string
	// Version is what this release writes. It reads that and all before it.
	Version uint32
}

const (
	// FileOverhead is the size of a file's header: magic, version, and a checksum of those.
	FileOverhead = 16
	// RecordOverhead is the size of a record's header, whose fields start at these offsets.
	RecordOverhead = 28
	lengthAt       = 4
	firstAt        = 8
	countAt        = 16
	bodySumAt      = 20
	headerSumAt    = 24

	marker = "\xF5REC"
)

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

func checksum(seed uint32, data []byte) uint32 { return crc32.Update(seed, castagnoli(), data) }

// VersionError refuses a file that a later release wrote.
type VersionError struct {
	Path         string
	Found, Known uint32
}

func (e *VersionError) Error() string {
	return fmt.Sprintf("%s has format version %d, and this release reads up to %d; it is left as it is: use a newer Temblor", e.Path, e.Found, e.Known)
}

func (f Format) header() []byte {
	header := binary.LittleEndian.AppendUint32([]byte(f.Magic), f.Version)
	return binary.LittleEndian.AppendUint32(header, checksum(0, header))
}

// check refuses a file with a sound header that is not for this release. A damaged header is no
// reason to give up the records, which vouch for themselves.
func (f Format) check(file *os.File) error {
	var header [FileOverhead]byte
	if n, err := file.ReadAt(header[:], 0); n < len(header) {
		if err == io.EOF {
			return nil
		}
		return err
	}
	version := binary.LittleEndian.Uint32(header[8:])
	switch {
	case binary.LittleEndian.Uint32(header[12:]) != checksum(0, header[:12]):
		return nil
	case string(header[:8]) != f.Magic:
		return fmt.Errorf("%s belongs to another kind of store: give each its own folder", file.Name())
	case version > f.Version:
		return &VersionError{file.Name(), version, f.Version}
	}
	return nil
}

// Begin starts a record at the end of dst. The caller appends its body, then calls End.
func Begin(dst []byte) []byte {
	return append(append(dst, marker...), make([]byte, RecordOverhead-len(marker))...)
}

// End completes a record, given from where Begin put it to its end, that holds count entries.
func End(record []byte, count int) {
	body := record[RecordOverhead:]
	binary.LittleEndian.PutUint32(record[lengthAt:], uint32(len(body)))
	binary.LittleEndian.PutUint32(record[countAt:], uint32(count))
	binary.LittleEndian.PutUint32(record[bodySumAt:], checksum(0, body))
}

// Fit returns the size of the longest run of whole records that starts records and fits in room
// bytes, or of the first record if that alone does not.
func Fit(records []byte, room int64) (size int) {
	for size < len(records) {
		next := size + recordSize(records[size:])
		if int64(next) > room && size > 0 {
			break
		}
		size = next
	}
	return size
}

func recordSize(header []byte) int {
	return RecordOverhead + int(binary.LittleEndian.Uint32(header[lengthAt:]))
}

// stamp numbers records that are to lie at offset, and returns the number after their last entry.
func stamp(records []byte, first uint64, offset int64) uint64 {
	for len(records) > 0 {
		binary.LittleEndian.PutUint64(records[firstAt:], first)
		binary.LittleEndian.PutUint32(records[headerSumAt:], checksum(uint32(offset), records[:headerSumAt]))
		first += uint64(binary.LittleEndian.Uint32(records[countAt:]))
		size := recordSize(records)
		records, offset = records[size:], offset+int64(size)
	}
	return first
}

// Record is a record as it was read.
type Record struct {
	// First is the number of the first of its Count entries.
	First  uint64
	Count  int
	Offset int64
	// Body expires with the scanner's next call.
	Body []byte
}

// Next returns the number of the entry after the record.
func (r Record) Next() uint64 { return r.First + uint64(r.Count) }

// Blank overwrites the body of a record of file with zeros. It stays a sound record.
func Blank(file *os.File, r Record) error {
	record := append(Begin(nil), make([]byte, len(r.Body))...)
	End(record, r.Count)
	stamp(record, r.First, r.Offset)
	_, err := file.WriteAt(record, r.Offset)
	return err
}
