package exact

import "encoding/binary"

// Reader reads varints and runs of bytes. After an error it reads only zeros.
type Reader struct {
	Rest []byte
	Err  error
}

// Fail ends the reading, and keeps the first error.
func (r *Reader) Fail(err error) {
	if r.Rest = nil; r.Err == nil {
		r.Err = err
	}
}

// Number reads a varint.
func (r *Reader) Number() uint64 {
	n, size := binary.Uvarint(r.Rest)
	if size <= 0 {
		r.Fail(errMalformed)
		return 0
	}
	r.Rest = r.Rest[size:]
	return n
}

// Signed reads a zigzag varint.
func (r *Reader) Signed() int64 {
	zigzag := r.Number()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Take returns the next size bytes, without copying.
func (r *Reader) Take(size uint64) (taken []byte) {
	if size > uint64(len(r.Rest)) {
		r.Fail(errMalformed)
		return nil
	}
	taken, r.Rest = r.Rest[:size:size], r.Rest[size:]
	return taken
}
