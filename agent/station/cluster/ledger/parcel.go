package ledger

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
)

// A binary record is one or more messages in a row, each of which starts with one of these bytes.
const (
	lastPart = Version << 4
	morePart = lastPart | 1
)

var errMalformed = errors.New("a stored message is malformed, or of a later version")

// Cut returns the messages of a record, none longer than most.
func Cut(record []byte, most int) (messages [][]byte) {
	for len(record) >= most {
		messages, record = append(messages, append([]byte{morePart}, record[:most-1]...)), record[most-1:]
	}
	return append(messages, append([]byte{lastPart}, record...))
}

// Joiner puts records together again.
type Joiner struct{ parts [][]byte }

// Add takes the next message, and returns a record, which may borrow it, if that ends one.
func (j *Joiner) Add(message []byte) (record []byte, whole bool, err error) {
	switch {
	case len(message) == 0 || message[0]&^1 != lastPart:
		return nil, false, errMalformed
	case message[0] == morePart:
		j.parts = append(j.parts, message[1:])
		return nil, false, nil
	case j.parts == nil:
		return message[1:], true, nil
	}
	record, j.parts = slices.Concat(append(j.parts, message[1:])...), nil
	return record, true, nil
}

// Item is a packet in a queue. The payloads of its tickets, end to end, are the packet's data.
type Item struct {
	Pipe, Events int
	Tickets      [][]byte
}

// FlushOrder is the messages of an empty parcel, which tells a task to flush.
func FlushOrder() []byte { return []byte{lastPart} }

// Pack returns the messages of as few parcels as will hold items, in order.
func Pack(items []Item, most int) (messages [][]byte) {
	for len(items) > 0 {
		n, size := 1, 1+items[0].room()
		for ; n < len(items) && size+items[n].room() <= most; n++ {
			size += items[n].room()
		}
		parcel := append(make([]byte, 0, size), lastPart)
		for _, item := range items[:n] {
			for _, number := range [...]int{item.Pipe, item.Events, len(item.Tickets)} {
				parcel = binary.AppendUvarint(parcel, uint64(number))
			}
			for _, ticket := range item.Tickets {
				parcel = append(binary.AppendUvarint(parcel, uint64(len(ticket))), ticket...)
			}
		}
		if items = items[n:]; len(parcel) <= most {
			messages = append(messages, parcel)
		} else {
			messages = append(messages, Cut(parcel[1:], most)...)
		}
	}
	return messages
}

func (item Item) room() int {
	size := (3 + len(item.Tickets)) * binary.MaxVarintLen32
	for _, ticket := range item.Tickets {
		size += len(ticket)
	}
	return size
}

// Unpack reads a parcel. The tickets borrow it.
func Unpack(parcel []byte) (items []Item, err error) {
	number := func(most int) int {
		n, size := binary.Uvarint(parcel)
		if size <= 0 || n > uint64(most) {
			err, parcel = errMalformed, nil
			return 0
		}
		parcel = parcel[size:]
		return int(n)
	}
	for len(parcel) > 0 {
		item := Item{Pipe: number(math.MaxInt32), Events: number(math.MaxInt32)}
		for range number(len(parcel)) {
			size := number(len(parcel))
			if err != nil || size > len(parcel) {
				return nil, errMalformed
			}
			item.Tickets, parcel = append(item.Tickets, parcel[:size:size]), parcel[size:]
		}
		items = append(items, item)
	}
	return items, err
}
