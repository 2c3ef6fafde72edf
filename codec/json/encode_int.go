package json

import (
	"encoding/binary"
	"math/bits"
)

// appendUint is strconv.AppendUint, but makes eight digits at once: most events have a time in nanoseconds.
func appendUint(dst []byte, n uint64) []byte {
	if n >= 1e8 {
		return binary.LittleEndian.AppendUint64(appendUint(dst, n/1e8), eightDigits(n%1e8)+'0'*lowBits)
	}
	digits := eightDigits(n)
	zeros := bits.TrailingZeros64(digits|1<<56) / 8
	dst = binary.LittleEndian.AppendUint64(dst, (digits+'0'*lowBits)>>(8*zeros))
	return dst[:len(dst)-zeros]
}

// eightDigits returns the digits of n, the first in the lowest byte. Each step halves every group,
// and divides by multiplying.
func eightDigits(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x0000007f0000007f
	pairs := hundreds | (fours-100*hundreds)<<16
	tens := pairs * 103 >> 10 & 0x000f000f000f000f
	return tens | (pairs-10*tens)<<8
}
