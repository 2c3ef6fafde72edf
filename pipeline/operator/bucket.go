package operator

import (
	"container/list"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"time"

	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/journal"
	"temblor/pipeline/window"
)

type bucketSettings struct{}

func (*bucketSettings) define() Definition {
	return Definition{Outputs: []string{outPort, overflowPort}, ReadsMeta: true, Start: func(w Wiring) Node {
		b := &bucket{classes: map[string]*class{}}
		out, overflow := w.Port(outPort).Receive, w.Port(overflowPort).Receive
		return Node{State: b, Receive: func(ctx *event.Context, v, meta value.Value) {
			switch admitted, err := b.admit(meta, ctx.IngestNS); {
			case err != nil:
				w.Fail(ctx, event.Event{Value: v, Meta: meta}, err)
			case admitted:
				out(ctx, v, meta)
			default:
				overflow(ctx, v, meta)
			}
		}}
	}}
}

// bucket limits the rate of each class and dimension over a sliding period.
type bucket struct {
	classes map[string]*class
	sweepAt int // the number of classes at which the idle ones are next looked for
	key     []byte
	log     *journal.Writer // nil without a journal
}

// class keeps the limiters of the dimensions that it saw last.
type class struct {
	limiters map[string]*list.Element
	recent   list.List
	expires  int64
}

type limiter struct {
	key    string
	slots  []slot // only those with events, oldest first
	passed int64
}

type slot struct{ start, passed int64 }

// limit is what an event's metadata asks for.
type limit struct{ rate, period, slots, cardinality int64 }

var errNoClass = errors.New("`grouper::bucket` needs `$class` to be a string")

func readLimit(meta value.Value) (l limit, err error) {
	read := func(key string, fallback, least int64) int64 {
		v, found := meta.Get(key)
		if !found && fallback > 0 {
			return fallback
		}
		if v.Kind() != value.KindInt || v.Int() < least {
			err = fmt.Errorf("`grouper::bucket` needs `$%s` to be an integer of at least %d", key, least)
			return least
		}
		return v.Int()
	}
	l = limit{
		rate:        read("rate", 0, 0),
		period:      min(read("time_range", 1000, 1), math.MaxInt64/int64(4*time.Millisecond)) * int64(time.Millisecond),
		slots:       read("windows", 100, 1),
		cardinality: read("cardinality", 1000, 1),
	}
	return l, err
}

func (b *bucket) admit(meta value.Value, now int64) (bool, error) {
	name, _ := meta.Get("class")
	if name.Kind() != value.KindString {
		return false, errNoClass
	}
	l, err := readLimit(meta)
	if err != nil {
		return false, err
	}
	dimensions, _ := meta.Get("dimensions")
	if b.key = window.AppendKey(b.key[:0], dimensions); b.log != nil {
		b.note(name.Str(), l, now)
	}
	return b.request(name.Str(), l, now), nil
}

// request asks the limiter of a class, and of the dimensions in b.key.
func (b *bucket) request(name string, l limit, now int64) bool {
	c := b.class(name, now)
	c.expires = max(c.expires, now+l.period)
	return c.limiter(b.key, l.cardinality).admit(l, now)
}

func newClass() *class { return &class{limiters: map[string]*list.Element{}} }

func (b *bucket) class(name string, now int64) *class {
	c := b.classes[name]
	if c == nil {
		if len(b.classes) >= b.sweepAt {
			maps.DeleteFunc(b.classes, func(_ string, c *class) bool { return c.expires <= now })
			b.sweepAt = 2*len(b.classes) + 64
		}
		c = newClass()
		b.classes[strings.Clone(name)] = c
	}
	return c
}

func (c *class) limiter(key []byte, cardinality int64) *limiter {
	if element := c.limiters[string(key)]; element != nil {
		c.recent.MoveToFront(element)
		return element.Value.(*limiter)
	}
	for int64(len(c.limiters)) >= cardinality {
		delete(c.limiters, c.recent.Remove(c.recent.Back()).(*limiter).key)
	}
	fresh := &limiter{key: string(key)}
	c.limiters[fresh.key] = c.recent.PushFront(fresh)
	return fresh
}

func (r *limiter) admit(l limit, now int64) bool {
	expired := 0
	for ; expired < len(r.slots) && now-r.slots[expired].start >= l.period; expired++ {
		r.passed -= r.slots[expired].passed
	}
	if expired == len(r.slots) {
		r.slots = r.slots[:0]
	} else {
		r.slots = r.slots[expired:]
	}
	if r.passed >= l.rate {
		return false
	}
	if n := len(r.slots); n == 0 || now-r.slots[n-1].start >= max(1, l.period/l.slots) {
		r.slots = append(r.slots, slot{start: now})
	}
	r.slots[len(r.slots)-1].passed++
	r.passed++
	return true
}
