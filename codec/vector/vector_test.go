package vector_test

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"temblor/codec/value"
	"temblor/codec/vector"
)

// fenced returns two pages between two that cannot be read.
func fenced(t *testing.T) []byte {
	t.Helper()
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, 4*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		t.Cleanup(func() { _ = unix.Munmap(memory) })
		err = unix.Mprotect(memory[page:3*page], unix.PROT_READ|unix.PROT_WRITE)
	}
	if err != nil {
		t.Fatal(err)
	}
	return memory[page : 3*page]
}

func TestSearchesAgreeWithALoopAndStayInTheirPages(t *testing.T) {
	random, memory := rand.New(rand.NewPCG(1, 2)), fenced(t)
	var positions vector.Positions
	for round := range 20_000 {
		var members [129]bool
		for range random.IntN(8) {
			members[random.IntN(128)] = true
		}
		members[128] = round%2 == 0
		member := func(c byte) bool { return members[min(c, 128)] != (round%16 == 0) }
		set, size := vector.NewSet(member), random.IntN([]int{40, 200, 200, vector.Stretch + 1}[round%7%4])
		from := []int{random.IntN(40), len(memory) - size - random.IntN(40)}[random.IntN(2)]
		data, kinds := memory[from:from+size], 1+random.IntN(256)
		for i := range data {
			data[i] = byte(round + random.IntN(kinds))
		}
		text := value.Borrow(data)
		marks, next := set.Mark(slices.Repeat([]byte{byte(round)}, vector.MarksSize(size)), text), size
		var want []uint16
		for i := size; i >= 0; i-- {
			if i < size && member(data[i]) {
				next = i
			}
			if i < size && data[i] == byte(round) {
				want = append(want, uint16(i))
			}
			if marks.Next(i) != next || size-i < 200 && i+set.Index(text[i:]) != next {
				t.Fatalf("in %q from %d: marked %d, found %d, want %d", text, i, marks.Next(i), i+set.Index(text[i:]), next)
			}
		}
		if slices.Reverse(want); !slices.Equal(positions.Find(data, byte(round)), want) {
			t.Fatalf("%q in %q: got %v, want %v", byte(round), text, positions.Find(data, byte(round)), want)
		}
	}
}

func TestLeadingDigits(t *testing.T) {
	for n := range 9 {
		for c := range 256 {
			text := []byte("09876543"[:n] + string([]byte{byte(c)}) + "\xff9999999")[:8]
			want := 8 - len(strings.TrimLeft(string(text), "0123456789"))
			if got := vector.LeadingDigits(binary.LittleEndian.Uint64(text)); got != want {
				t.Fatalf("%q: got %d, want %d", text, got, want)
			}
		}
	}
}

func TestParseDigits(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 10_000 {
		n := r.Uint64N(1e8) >> r.IntN(27)
		digits := strconv.FormatUint(n, 10)
		if got := vector.ParseDigits(binary.LittleEndian.Uint64([]byte(digits+"|\xff99999")), len(digits)); got != n {
			t.Fatalf("got %d, want %d", got, n)
		}
	}
}
