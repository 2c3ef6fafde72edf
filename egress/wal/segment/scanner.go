package segment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"syscall"
)

const (
	readSize = 256 << 10
	// sector is the unit in which a failing disk loses data.
	sector = 4096
)

// Scanner reads the sound records of one file in order. The zero Scanner is ready for Reset.
type Scanner struct {
	// Skipped counts the damaged bytes passed over. The caller may clear it.
	Skipped int64

	file   io.ReaderAt
	offset int64  // of window
	window []byte // read and not yet used
	buffer []byte
}

// Reset starts on another file.
func (s *Scanner) Reset(file io.ReaderAt) {
	*s = Scanner{file: file, offset: FileOverhead, buffer: s.buffer}
}

// Next returns the next sound record in the file's first size bytes, or io.EOF. size must not cut a
// record that is still being written.
func (s *Scanner) Next(size int64) (Record, error) {
	for s.offset < size {
		if err := s.fill(RecordOverhead, size); err != nil {
			return Record{}, err
		}
		header := s.window
		if len(header) < RecordOverhead {
			s.skip(size - s.offset)
			break
		}
		if string(header[:len(marker)]) != marker ||
			binary.LittleEndian.Uint32(header[headerSumAt:]) != checksum(uint32(s.offset), header[:headerSumAt]) {
			distance := bytes.IndexByte(header[1:], marker[0])
			if distance < 0 {
				distance = len(header) - 1
			}
			s.skip(int64(1 + distance))
			continue
		}
		length := recordSize(header)
		if err := s.fill(length, size); err != nil {
			return Record{}, err
		}
		if len(s.window) < length || binary.LittleEndian.Uint32(s.window[bodySumAt:]) != checksum(0, s.window[RecordOverhead:length]) {
			s.skip(min(int64(length), size-s.offset))
			continue
		}
		r := Record{
			First: binary.LittleEndian.Uint64(s.window[firstAt:]), Count: int(binary.LittleEndian.Uint32(s.window[countAt:])),
			Offset: s.offset, Body: s.window[RecordOverhead:length:length],
		}
		s.window, s.offset = s.window[length:], s.offset+int64(length)
		return r, nil
	}
	return Record{}, io.EOF
}

func (s *Scanner) skip(n int64) {
	s.window = s.window[min(n, int64(len(s.window))):]
	s.offset += n
	s.Skipped += n
}

// fill makes the window hold need bytes, or all that are left before size.
func (s *Scanner) fill(need int, size int64) error {
	if len(s.window) >= need {
		return nil
	}
	want := int(min(int64(max(need, readSize)), size-s.offset))
	if cap(s.buffer) < want || cap(s.buffer) > 4*max(want, readSize) {
		s.buffer = make([]byte, max(want, min(2*want, readSize)))
	}
	s.window = s.buffer[:copy(s.buffer, s.window)]
	space, at := s.buffer[len(s.window):want], s.offset+int64(len(s.window))
	n, err := s.file.ReadAt(space, at)
	if errors.Is(err, syscall.EIO) {
		n, err = s.salvage(space, at), nil
	}
	s.window = s.buffer[:len(s.window)+n]
	if err == io.EOF {
		return nil
	}
	return err
}

// salvage reads round bad sectors, which it leaves as zeros.
func (s *Scanner) salvage(space []byte, at int64) int {
	clear(space)
	for done := 0; done < len(space); {
		piece := min(len(space)-done, sector-int((at+int64(done))%sector))
		_, _ = s.file.ReadAt(space[done:done+piece], at+int64(done))
		done += piece
	}
	return len(space)
}
