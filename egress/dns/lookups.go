package dns

import (
	"context"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"temblor/codec/json"
)

// cacheSize is the most answers kept. When it is reached, all are forgotten.
const cacheSize = 4096

// A lookup's other fields may be read once done is closed.
type lookup struct {
	done    chan struct{}
	records []record
	err     error
	at      time.Time
}

func (l *lookup) ended() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

func (l *lookup) age() uint32 { return uint32(time.Since(l.at) / time.Second) }

func (l *lookup) stale() bool {
	if !l.ended() {
		return false
	}
	shortest := uint32(math.MaxUint32)
	for _, r := range l.records {
		shortest = min(shortest, r.ttl)
	}
	return l.err != nil || l.age() >= shortest
}

func (l *lookup) appendJSON(dst []byte) []byte {
	dst = append(dst, '[')
	for i, r := range l.records {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = json.AppendString(append(json.AppendString(append(dst, '{'), r.kind), ':'), r.data)
		dst = append(strconv.AppendUint(append(dst, `,"ttl":`...), uint64(r.ttl-min(r.ttl, l.age())), 10), '}')
	}
	return append(dst, ']')
}

// lookups is those under way and those whose answers are kept. It belongs to one goroutine.
type lookups struct {
	resolver *resolver
	known    map[question]*lookup
	slots    chan struct{}
	running  *sync.WaitGroup
}

func newLookups(r *resolver, concurrency int, running *sync.WaitGroup) *lookups {
	return &lookups{r, map[question]*lookup{}, make(chan struct{}, concurrency), running}
}

// begin borrows q for the call. It waits while too many lookups are under way.
func (all *lookups) begin(ctx context.Context, q question) *lookup {
	if l := all.known[q]; l != nil && !l.stale() {
		return l
	}
	if len(all.known) >= cacheSize {
		clear(all.known)
	}
	l, asked := &lookup{done: make(chan struct{})}, question{strings.Clone(q.name), q.kind}
	all.known[asked] = l
	all.slots <- struct{}{}
	all.running.Go(func() {
		l.records, l.err = all.resolver.resolve(ctx, asked)
		l.at = time.Now()
		close(l.done)
		<-all.slots
	})
	return l
}
