package window_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"temblor/codec/value"
	"temblor/pipeline/aggregate"
	"temblor/pipeline/event"
	"temblor/pipeline/window"
)

// collector is a chain of one window that collects integers.
type collector struct {
	*window.Chain
	ctx     event.Context
	emitted map[int64][][]int64 // by group
}

func collect(t *testing.T, sliding bool, settings map[string]int64) *collector {
	t.Helper()
	var heap *value.Arena
	with := heap.NewRecord(0)
	for key, n := range settings {
		with.Set(key, value.Int(n))
	}
	if _, aligned := settings["align"]; aligned {
		with.Set("align", value.Bool(true))
	}
	spec, err := window.Define(window.Definition{Name: "w", Sliding: sliding, With: with.Value()})
	if err != nil {
		t.Fatal(err)
	}
	function, _ := aggregate.Lookup("aggr::win::collect_flattened")
	c := &collector{ctx: event.Context{Arena: new(value.Arena)}, emitted: map[int64][][]int64{}}
	c.Chain = window.NewChain(window.Select{
		Windows: []window.Window{{Spec: spec}}, Calls: []aggregate.Call{{Function: function}}, Grouped: true,
		Emit: func(_ *event.Context, closed *window.Closed) {
			var numbers []int64
			for _, item := range closed.Results[0].Array().Items() {
				numbers = append(numbers, item.Int())
			}
			c.emitted[closed.Group[0].Int()] = append(c.emitted[closed.Group[0].Int()], numbers)
		},
	})
	return c
}

func (c *collector) add(t *testing.T, group, n, at int64) {
	t.Helper()
	c.ctx.IngestNS = at
	if err := c.Add(&c.ctx, event.Event{}, []value.Value{value.Int(group)}, []value.Value{value.Int(n)}); err != nil {
		t.Fatal(err)
	}
}

// tickUntil ticks exactly when the chain asks, up to the given time.
func (c *collector) tickUntil(end int64) {
	for due := c.NextTick(); due != 0 && due <= end; due = c.NextTick() {
		c.ctx.IngestNS = due
		c.Tick(&c.ctx)
	}
}

func TestSlidingBySizeAgreesWithSlicing(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 300 {
		size := 1 + random.IntN(12)
		step := 1 + random.IntN(size)
		c := collect(t, true, map[string]int64{"size": int64(size), "step": int64(step)})
		var events [3][]int64
		for n := range random.Int64N(150) {
			group := random.Int64N(3)
			events[group] = append(events[group], n)
			c.add(t, group, n, 1)
		}
		c.Flush(&c.ctx)
		for group, all := range events {
			var want [][]int64
			for from, reported := 0, 0; reported < len(all); from += step {
				reported = min(from+size, len(all))
				want = append(want, all[from:reported])
			}
			if got := c.emitted[int64(group)]; !slices.EqualFunc(got, want, slices.Equal) {
				t.Fatalf("size %d, step %d: got %v, want %v", size, step, got, want)
			}
		}
	}
}

func TestAlignedIntervalsAgreeWithFiltering(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 300 {
		interval, sliding, ticking := 1+random.Int64N(20), random.IntN(3) > 0, random.IntN(2) > 0
		step, settings := interval, map[string]int64{"interval": interval, "align": 1}
		if sliding {
			step = 1 + random.Int64N(interval)
			settings["step"] = step
		}
		c, now := collect(t, sliding, settings), int64(0)
		var events [3][]int64
		for range 60 {
			group := random.Int64N(3)
			if now += random.Int64N(1 << random.IntN(6)); ticking {
				c.tickUntil(now)
			}
			events[group] = append(events[group], now)
			c.add(t, group, now, now)
		}
		c.tickUntil(now + 2*interval)
		for group, all := range events {
			var want [][]int64
			for end := step; end <= now+interval; end += step {
				inside := slices.DeleteFunc(slices.Clone(all), func(at int64) bool { return at < end-interval || at >= end })
				if len(inside) > 0 {
					want = append(want, inside)
				}
			}
			if got := c.emitted[int64(group)]; !slices.EqualFunc(got, want, slices.Equal) {
				t.Fatalf("%v: got %v, want %v", settings, got, want)
			}
		}
		if c.Groups() != 0 || c.NextTick() != 0 {
			t.Fatalf("%v: %d groups are left, and a tick at %d", settings, c.Groups(), c.NextTick())
		}
	}
}

func TestIdleGroupsAreEmittedAndFreed(t *testing.T) {
	c := collect(t, false, map[string]int64{"size": 1000, "idle_timeout": 100})
	for group := range int64(5000) {
		c.add(t, group, group, 1)
	}
	for now := int64(50); now <= 500; now += 50 {
		c.tickUntil(now)
		c.add(t, 0, now, now)
	}
	if c.Groups() != 1 || len(c.emitted) != 4999 || c.emitted[0] != nil {
		t.Fatalf("%d groups are open and %d emitted, the busy one as %v", c.Groups(), len(c.emitted), c.emitted[0])
	}
	c.tickUntil(1000)
	c.add(t, 7, 70, 1000)
	c.Flush(&c.ctx)
	if got := fmt.Sprint(len(c.emitted[0][0]), c.emitted[7]); got != "11 [[7] [70]]" {
		t.Fatal(got)
	}
}
