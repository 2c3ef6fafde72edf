package scenario

import (
	"bufio"
	"fmt"
	"hash/maphash"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// receiver is the far end of a run. It only counts and hashes while the clock runs; each distinct line
// is checked afterwards.
type receiver struct {
	// worth, if set, says how much progress a line is. Otherwise it is 1.
	worth    func(line string) (string, int)
	progress atomic.Int64
	seed     maphash.Seed
	mu       sync.Mutex
	distinct map[uint64]*tally
}

type tally struct {
	line    string
	count   int
	arrived time.Time // the first time
}

func newReceiver(ledger *Ledger) *receiver {
	r := &receiver{seed: maphash.MakeSeed(), distinct: map[uint64]*tally{}}
	if ledger != nil && !ledger.Lines {
		r.worth = ledger.Out
	}
	return r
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

// serveHTTP takes only bodies that have the given compression.
func (r *receiver) serveHTTP(listener net.Listener, compression string) {
	_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if err := r.readCompressed(request.Body, compression); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}))
}

func (r *receiver) readCompressed(from io.Reader, compression string) error {
	if compression == "none" {
		r.read(from)
		return nil
	}
	if compression == "gzip" {
		body, err := gzip.NewReader(from)
		if err == nil {
			r.read(body)
		}
		return err
	}
	body, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
	if err == nil {
		r.read(body)
		body.Close()
	}
	return err
}

func (r *receiver) read(from io.Reader) {
	lines := bufio.NewScanner(from)
	lines.Buffer(make([]byte, 1<<20), 16<<20)
	for lines.Scan() {
		hash := maphash.Bytes(r.seed, lines.Bytes())
		r.mu.Lock()
		t := r.distinct[hash]
		if t == nil {
			t = &tally{line: lines.Text(), arrived: time.Now()}
			r.distinct[hash] = t
		}
		t.count++
		r.mu.Unlock()
		worth := 1
		if r.worth != nil {
			_, worth = r.worth(t.line)
		}
		r.progress.Add(int64(worth))
	}
}

// worth returns how much progress an input line makes at the receiver.
func (s Scenario) worth(in string) int {
	if s.Ledger != nil {
		_, amount := s.Ledger.In(in)
		return amount
	}
	if s.Passes == nil || s.Passes(in) {
		return 1
	}
	return 0
}

// pair checks that each input line that passes came out right, as often as it was sent. It returns when
// each first arrived.
func (r *receiver) pair(s Scenario, input []string, rounds int) ([]time.Time, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts, arrivals := make([]int, len(input)), make([]time.Time, len(input))
	for _, t := range r.distinct {
		n, found := number(t.line)
		if !found || n >= len(input) || !s.Right(input[n], t.line) {
			return nil, fmt.Errorf("wrong output: %.600s", t.line)
		}
		counts[n], arrivals[n] = counts[n]+t.count, t.arrived
	}
	for n, count := range counts {
		if want := rounds * s.worth(input[n]); count != want {
			return nil, fmt.Errorf("line %d came out %d times, not %d", n, count, want)
		}
	}
	return arrivals, nil
}

// balance checks that each account got what was sent to it.
func (r *receiver) balance(l *Ledger, input []string, rounds int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	owed := map[string]int{}
	for _, line := range input {
		account, amount := l.In(line)
		owed[account] += amount * rounds
	}
	for _, t := range r.distinct {
		account, amount := l.Out(t.line)
		owed[account] -= amount * t.count
	}
	for account, amount := range owed {
		if amount != 0 {
			return fmt.Errorf("the total is out by %d for %.600s", -amount, account)
		}
	}
	return nil
}
