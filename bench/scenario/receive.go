package scenario

import (
	"bufio"
	"fmt"
	"hash/maphash"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// receiver is the far end of a run. It only counts and hashes while the clock runs, and checks each
// distinct line afterwards.
type receiver struct {
	lines    atomic.Int64
	seed     maphash.Seed
	mu       sync.Mutex
	distinct map[uint64]*tally
}

type tally struct {
	line  string
	count int
}

func newReceiver() *receiver {
	return &receiver{seed: maphash.MakeSeed(), distinct: map[uint64]*tally{}}
}

func (r *receiver) serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			r.read(conn)
		}()
	}
}

func (r *receiver) read(from io.Reader) {
	lines := bufio.NewReaderSize(from, 1<<20)
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil {
			return
		}
		hash := maphash.Bytes(r.seed, line)
		r.mu.Lock()
		if r.distinct[hash] == nil {
			r.distinct[hash] = &tally{line: string(line[:len(line)-1])}
		}
		r.distinct[hash].count++
		r.mu.Unlock()
		r.lines.Add(1)
	}
}

// verify checks that each input line that passes came out right, as often as it was sent.
func (r *receiver) verify(s Scenario, input []string, rounds int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts := make([]int, len(input))
	for _, t := range r.distinct {
		_, digits, _ := strings.Cut(t.line, mark)
		n, err := strconv.Atoi(digits[:min(len(digits), len(ID(0))-len(mark))])
		if err != nil || n >= len(input) || !s.Right(input[n], t.line) {
			return fmt.Errorf("wrong output: %.600s", t.line)
		}
		counts[n] += t.count
	}
	for n, count := range counts {
		want := rounds
		if !s.passes(input[n]) {
			want = 0
		}
		if count != want {
			return fmt.Errorf("line %d came out %d times, not %d", n, count, want)
		}
	}
	return nil
}

func (s Scenario) passes(in string) bool { return s.Passes == nil || s.Passes(in) }
