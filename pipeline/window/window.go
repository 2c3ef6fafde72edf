// Package window sorts events into groups and windows, and says when each window closes.
//
// A [Chain] is the windows of one select. Events enter its first window; a window that closes is
// emitted, and then enters the next as if it were one event. A group is a number that indexes flat
// slices, and exists only while it holds events, so the cost of an event and of a tick does not
// depend on how many groups there are. Nothing here reads a clock: time is the context's IngestNS.
package window

import (
	"fmt"
	"time"

	"temblor/codec/value"
	"temblor/pipeline/aggregate"
	"temblor/pipeline/event"
	"temblor/pipeline/journal"
)

// Script runs a window's script on one group's state. It leaves nothing borrowed in the state,
// and notes what it changes in edits, which may be nil.
type Script func(ctx *event.Context, e event.Event, state *value.Value, edits *journal.Edits) (Reply, error)

// Window is a Spec with one worker's scripts, which are nil where it has none.
type Window struct {
	*Spec
	Script, TickScript Script
}

// Closed is a window as it is emitted. It expires when Emit returns.
type Closed struct {
	Window string
	// Group is the values that its events were grouped by.
	Group []value.Value
	// Results has a value for each aggregate call.
	Results []value.Value
	// Meta is that of the event that closed the window, if one did.
	Meta value.Value
}

// Select is what a chain works for.
type Select struct {
	Windows []Window
	Calls   []aggregate.Call
	// Grouped means that there is a `group by`.
	Grouped bool
	Emit    func(ctx *event.Context, closed *Closed)
	// Fail hears of a script that failed on a tick, or in a later window of the chain.
	Fail func(ctx *event.Context, e event.Event, cause error)
}

type groupID uint32

// Chain is the open windows of one select. It belongs to one goroutine.
type Chain struct {
	Select
	levels []level
	table  *aggregate.Table

	index
	free      journal.Spare[groupID]
	maxGroups int
	unemitted int // the open windows with events that none has been emitted for

	touched *journal.Marks // the groups that have changed; nil without a journal
	cleared bool           // since the journal was last saved

	idleTimeout int64
	idle        timers
	lastEvent   []int64 // by group

	key     []byte
	noState value.Value // what a script without a state sees
	// Emitted events get their own arena, since the event in hand may close any number of windows.
	arena   value.Arena
	closed  Closed
	closing closing
	deliver event.Receiver
}

const (
	defaultIdleTimeout = time.Hour
	// A chain that had more groups than this gives their memory back once it is empty.
	maxIdleGroups = 4096
)

// NewChain returns an empty chain. Only its last window may slide.
func NewChain(s Select) *Chain {
	c := &Chain{Select: s, table: aggregate.NewTable(s.Calls), levels: make([]level, len(s.Windows))}
	c.closed.Results = make([]value.Value, len(s.Calls))
	c.deliver = c.deliverClosing
	for _, w := range s.Windows {
		if w.maxGroups > 0 && (c.maxGroups == 0 || w.maxGroups < c.maxGroups) {
			c.maxGroups = w.maxGroups
		}
	}
	c.idleTimeout = int64(idleTimeout(s))
	c.clear()
	return c
}

// idleTimeout returns the first that is set. By default only groups that could pile up have one,
// and it does not cut short a window that the clock would close.
func idleTimeout(s Select) time.Duration {
	var timeout, clocked time.Duration
	for _, w := range s.Windows {
		switch {
		case w.idleTimeout != nil:
			return *w.idleTimeout
		case w.measure == byInterval:
			clocked = min(clocked+time.Duration(w.length), maxInterval)
		}
		if s.Grouped && !w.clocked() {
			timeout = defaultIdleTimeout
		}
	}
	if timeout == 0 {
		return 0
	}
	return timeout + clocked
}

func (c *Chain) clear() {
	c.cleared = c.cleared || c.touched != nil && len(c.keys) > 1
	c.index, c.free = newIndex(), journal.Spare[groupID]{}
	c.idle, c.lastEvent = timers{}, []int64{0}
	c.table.Clear()
	for i, w := range c.Windows {
		c.levels[i] = level{Window: w, chain: c, pane: gcd(w.length, w.step)}
		c.levels[i].grow()
		if i > 0 {
			c.levels[i-1].next = &c.levels[i]
		}
	}
	if c.unemitted = 0; c.touched != nil {
		c.Journal()
	}
}

// Groups returns the number of groups that hold events.
func (c *Chain) Groups() int { return c.count }

// Add puts an event in a group, which is at least one value. It has a sample for each call, which
// the call has accepted. After an error the event is in no window.
func (c *Chain) Add(ctx *event.Context, e event.Event, group, samples []value.Value) error {
	id := c.lookUp(group)
	if id == 0 {
		if c.maxGroups > 0 && c.count >= c.maxGroups {
			return fmt.Errorf("the event would open a new group, but %d are open already (max_groups)", c.count)
		}
		id = c.open(ctx)
	}
	c.noteEvent(ctx, id)
	first := &c.levels[0]
	reply, err := first.ask(ctx, id, e)
	if err == nil {
		first.enter(ctx, id, &arrival{event: e, reply: reply, samples: samples, at: ctx.IngestNS})
	}
	if first.frames[id].row == 0 {
		c.freeIfEmpty(id)
	}
	return err
}

// Join is a quicker Add for an event that only joins an open, tumbling interval, as most do.
// For any other it does nothing and returns false.
func (c *Chain) Join(ctx *event.Context, group, samples []value.Value) bool {
	first := &c.levels[0]
	if !first.clocked() || first.Sliding {
		return false
	}
	var id groupID
	if text := group[0].Str(); len(group) == 1 && group[0].Kind() == value.KindString && len(text) < 0x80 {
		id = c.find(uint16(value.KindString)|uint16(len(text))<<8, text)
	} else {
		id = c.lookUp(group)
	}
	f := &first.frames[id]
	if f.row == 0 || !f.running || f.end <= ctx.IngestNS {
		return false
	}
	c.noteEvent(ctx, id)
	c.table.Add(f.row, samples)
	first.hold(ctx, f)
	return true
}

// lookUp returns the group that has these values, or 0, and leaves its key in c.key.
func (c *Chain) lookUp(group []value.Value) groupID {
	c.key = c.key[:0]
	for _, v := range group {
		c.key = AppendKey(c.key, v)
	}
	return c.find(cut(value.Borrow(c.key)))
}

func (c *Chain) noteEvent(ctx *event.Context, id groupID) {
	if c.touched.Mark(uint32(id)); c.idleTimeout > 0 {
		c.lastEvent[id] = ctx.IngestNS
	}
}

// grow makes room for one more group, and returns it.
func (c *Chain) grow() groupID {
	c.keys = append(c.keys, "")
	for i := range c.levels {
		c.levels[i].grow()
	}
	if c.idleTimeout > 0 {
		c.lastEvent = append(c.lastEvent, 0)
	}
	return groupID(len(c.keys) - 1)
}

func (c *Chain) open(ctx *event.Context) groupID {
	id := c.free.Pop()
	if id == 0 {
		id = c.grow()
	}
	c.add(id, string(c.key))
	if c.idleTimeout > 0 {
		c.idle.set(id, ctx.IngestNS+c.idleCheck())
	}
	for i := range c.levels {
		c.levels[i].start(ctx, id)
	}
	return id
}

// idleCheck is how often a group is looked at. Looking is cheaper than moving a timer for each event.
func (c *Chain) idleCheck() int64 { return c.idleTimeout/4 + 1 }

func (c *Chain) freeIfEmpty(id groupID) {
	for i := range c.levels {
		if c.levels[i].holds(id) {
			return
		}
	}
	for i := range c.levels {
		c.levels[i].forget(id)
	}
	c.idle.stop(id)
	c.remove(id)
	c.free.Push(id)
}

// NextTick returns when Tick is next needed, or 0 for never.
func (c *Chain) NextTick() int64 {
	_, next := c.idle.next()
	for i := range c.levels {
		_, due := c.levels[i].timers.next()
		next = Earliest(next, due)
	}
	return next
}

// Earliest returns the earlier of two times, of which 0 is never.
func Earliest(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// Tick closes the windows that are due at ctx.IngestNS, and the groups that have gone idle.
func (c *Chain) Tick(ctx *event.Context) {
	now := ctx.IngestNS
	for i := range c.levels {
		l := &c.levels[i]
		for id := l.timers.expired(now); id != 0; id = l.timers.expired(now) {
			c.touched.Mark(uint32(id))
			l.tick(ctx, id)
			c.freeIfEmpty(id)
		}
	}
	for id := c.idle.expired(now); id != 0; id = c.idle.expired(now) {
		if now-c.lastEvent[id] >= c.idleTimeout {
			c.flush(ctx, id)
		} else {
			c.idle.set(id, now+c.idleCheck())
		}
	}
	if c.count == 0 && len(c.keys) > maxIdleGroups {
		c.clear()
	}
}

// Flush emits every open window as it stands.
func (c *Chain) Flush(ctx *event.Context) {
	for id, key := range c.keys {
		if key != "" {
			c.flush(ctx, groupID(id))
		}
	}
	c.clear()
}

func (c *Chain) flush(ctx *event.Context, id groupID) {
	c.touched.Mark(uint32(id))
	for i := range c.levels {
		c.levels[i].flush(ctx, id)
	}
	c.freeIfEmpty(id)
}

// closing is the window that deliverClosing works on.
type closing struct {
	level *level
	id    groupID
	// up is the window as it enters the next.
	up arrival
}

// deliverClosing emits a window and passes it up the chain, while the context stands for its events.
func (c *Chain) deliverClosing(ctx *event.Context, _, triggerMeta value.Value) {
	closing := c.closing // the next level may close, too
	if closing.up.row != 0 {
		outer := ctx.Arena
		ctx.Arena = &c.arena
		c.closed.Window, c.closed.Meta, c.closed.Group = closing.level.Name, triggerMeta.Share(), c.closed.Group[:0]
		for key := (keyReader{c.keys[closing.id], ctx.Arena}); key.rest != ""; {
			c.closed.Group = append(c.closed.Group, key.value())
		}
		c.table.Results(ctx.Arena, closing.up.row, c.closed.Results)
		c.Emit(ctx, &c.closed)
		clear(c.closed.Results)
		c.arena.Reset()
		ctx.Arena = outer
	}
	if next := closing.level.next; next != nil {
		next.roll(ctx, closing.id, &closing.up)
	}
}
