package msgpack

// walker counts the items that a document still owes, which takes no stack however deep it is.
type walker struct {
	beyondFirst int64 // the items owed, less the one that every document begins with
}

func (w *walker) Owed() int64 { return w.beyondFirst + 1 }

func (w *walker) Step(data []byte) int64 {
	size, children := measure(data)
	if size > 0 {
		w.beyondFirst = min(w.beyondFirst+children-1, 1<<60)
	}
	return size
}

// layout is the size of an item whose first byte is from 0xc0 to 0xdf.
type layout struct {
	fixed       uint8 // bytes besides the length and what it counts
	lengthBytes uint8
	children    uint8 // for each unit of the length; if 0, it counts bytes
}

var layouts = [32]layout{
	{1, 0, 0}, {1, 0, 0}, {1, 0, 0}, {1, 0, 0}, // nil, unused, false, true
	{1, 1, 0}, {1, 2, 0}, {1, 4, 0}, // bin
	{2, 1, 0}, {2, 2, 0}, {2, 4, 0}, // ext
	{5, 0, 0}, {9, 0, 0}, // float
	{2, 0, 0}, {3, 0, 0}, {5, 0, 0}, {9, 0, 0}, // uint
	{2, 0, 0}, {3, 0, 0}, {5, 0, 0}, {9, 0, 0}, // int
	{3, 0, 0}, {4, 0, 0}, {6, 0, 0}, {10, 0, 0}, {18, 0, 0}, // fixext
	{1, 1, 0}, {1, 2, 0}, {1, 4, 0}, // str
	{1, 2, 1}, {1, 4, 1}, // array
	{1, 2, 2}, {1, 4, 2}, // map
}

// measure returns the size of the item that data begins with, without the items in it, and their
// number. The size is 0 if the item's length is not all there.
func measure(data []byte) (size, children int64) {
	first := int64(data[0])
	switch {
	case first < 0x80 || first >= 0xe0:
		return 1, 0
	case first < 0x90:
		return 1, 2 * (first & 15)
	case first < 0xa0:
		return 1, first & 15
	case first < 0xc0:
		return 1 + first&31, 0
	}
	l, length := layouts[first-0xc0], int64(0)
	if len(data) <= int(l.lengthBytes) {
		return 0, 0
	}
	for _, b := range data[1 : 1+l.lengthBytes] {
		length = length<<8 | int64(b)
	}
	if size = int64(l.fixed + l.lengthBytes); l.children == 0 {
		return size + length, 0
	}
	return size, length * int64(l.children)
}
