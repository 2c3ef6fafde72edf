package window

import (
	"math"
	"time"

	"temblor/codec/value"
	"temblor/pipeline/aggregate"
	"temblor/pipeline/event"
	"temblor/pipeline/journal"
)

// tickScriptEvery is how often a tick script runs for each open group.
const tickScriptEvery = int64(100 * time.Millisecond)

// level is one window of a chain, for all groups.
type level struct {
	Window
	chain *Chain
	next  *level
	pane  int64 // the length of a sliding window's panes

	frames []frame
	states []value.Value // only if the window has a state
	slides []slide       // only if it slides
	timers timers
	edits  map[groupID]*journal.Edits // of the states; nil without a journal

	claims    [4]*claim
	nextClaim int
}

// frame is one group's open window.
type frame struct {
	// end is the time at which an interval closes, or the events that a size has counted.
	end     int64
	claim   *claim
	row     aggregate.Row
	running bool // the interval has begun
}

type slide struct {
	panes
	seen int64 // events, in a window by size; its frame's end is then where the window closes
}

// arrival is what enters a window: an event's samples, or the row of the window before it.
type arrival struct {
	// event is the one in hand, if cause is byEvent.
	event   event.Event
	cause   cause
	reply   Reply
	samples []value.Value
	row     aggregate.Row
	// empty marks an interval without events, which still counts towards a size.
	empty bool
	// at is the time by which an aligned window places it.
	at int64
}

type cause uint8

const (
	byEvent cause = iota
	byTick
	byFlush
)

func (l *level) grow() {
	l.frames = append(l.frames, frame{})
	if l.measure == byState {
		l.states = append(l.states, value.Null())
	}
	if l.Sliding {
		l.slides = append(l.slides, slide{})
	}
}

func (l *level) start(ctx *event.Context, id groupID) {
	if l.measure == byState {
		l.states[id] = *l.State
		l.editsOf(id).Replace()
	}
	if l.TickScript != nil {
		l.timers.set(id, ctx.IngestNS+tickScriptEvery)
	}
}

func (l *level) holds(id groupID) bool {
	return l.frames[id].row != 0 || l.Sliding && len(l.slides[id].queue) > 0
}

// unemitted reports whether the group has events that have been in no emitted window.
func (l *level) unemitted(id groupID) bool {
	return l.frames[id].row != 0 || l.Sliding && l.slides[id].fresh
}

func (l *level) forget(id groupID) {
	l.timers.stop(id)
	l.empty(id)
}

func (l *level) empty(id groupID) {
	l.frames[id] = frame{}
	if l.measure == byState {
		l.states[id] = value.Null()
		delete(l.edits, id)
	}
	if l.Sliding {
		l.slides[id] = slide{}
	}
}

// ask gives an event's weight, time or verdict.
func (l *level) ask(ctx *event.Context, id groupID, e event.Event) (Reply, error) {
	switch {
	case l.measure == byState:
		return l.Script(ctx, e, &l.states[id], l.editsOf(id))
	case l.Script != nil:
		return l.Script(ctx, e, &l.chain.noState, nil)
	case l.measure == bySize:
		return Reply{amount: 1}, nil
	default:
		return Reply{amount: ctx.IngestNS}, nil
	}
}

// roll takes in the window before this one, which has closed. Whatever fails, its events are kept.
func (l *level) roll(ctx *event.Context, id groupID, a *arrival) {
	if a.cause == byFlush && !l.clocked() {
		l.add(ctx, id, a)
		return
	}
	var err error
	if a.reply, err = l.ask(ctx, id, a.event); err != nil {
		if a.cause == byEvent { // on a tick, a script that reads the event has none to read
			a.event.Share()
			l.chain.Fail(ctx, a.event, err)
		}
		l.add(ctx, id, a)
		return
	}
	if l.align && l.clocked() {
		a.reply.amount = a.at
	}
	l.enter(ctx, id, a)
}

// enter adds an arrival, and closes the window before or after it if it is time.
func (l *level) enter(ctx *event.Context, id groupID, a *arrival) {
	f := &l.frames[id]
	switch {
	case l.measure == byInterval:
		l.advance(ctx, id, a.reply.amount, a)
		if !f.running {
			l.begin(id, a.reply.amount)
		}
		if l.Sliding {
			l.openPane(id, a.reply.amount)
		}
		l.add(ctx, id, a)
	case l.Sliding:
		s := &l.slides[id]
		f.end = max(f.end, l.length)
		l.openPane(id, s.seen)
		l.add(ctx, id, a)
		if s.seen++; s.seen == f.end {
			l.close(ctx, id, a)
		}
	case l.measure == bySize:
		l.add(ctx, id, a)
		if a.reply.amount < l.length-f.end {
			f.end += a.reply.amount
			return
		}
		f.end = 0
		l.close(ctx, id, a)
	case a.reply.emit && a.reply.include:
		l.add(ctx, id, a)
		l.close(ctx, id, a)
	case a.reply.emit:
		l.close(ctx, id, a)
		l.add(ctx, id, a)
	default:
		l.add(ctx, id, a)
	}
}

func (l *level) add(ctx *event.Context, id groupID, a *arrival) {
	if a.empty {
		return
	}
	f, table := &l.frames[id], l.chain.table
	if f.row == 0 {
		if f.row = table.New(); !l.Sliding || !l.slides[id].fresh {
			l.chain.unemitted++
		}
	}
	if a.row != 0 {
		table.Roll(f.row, a.row)
	} else {
		table.Add(f.row, a.samples)
	}
	if l.Sliding {
		l.slides[id].fresh = true
	}
	l.hold(ctx, f)
}

// begin starts an interval that holds the given time.
func (l *level) begin(id groupID, at int64) {
	if l.align {
		at -= at % l.step
	}
	l.endAt(id, at)
}

// endAt makes the interval end one step after the given time.
func (l *level) endAt(id groupID, at int64) {
	f := &l.frames[id]
	f.running, f.end = true, min(at, math.MaxInt64-l.step)+l.step
	if l.clocked() {
		l.timers.set(id, f.end)
	}
}

// advance closes the intervals that end by the given time.
func (l *level) advance(ctx *event.Context, id groupID, now int64, a *arrival) {
	for f := &l.frames[id]; f.running && f.end <= now; {
		f.running = false
		l.close(ctx, id, a)
	}
}

// openPane makes the pane that is filling the one that holds the given place. A late event joins
// the newest pane.
func (l *level) openPane(id groupID, at int64) {
	f, s := &l.frames[id], &l.slides[id]
	at = max(at, f.end-l.step)
	if l.measure == bySize {
		at = s.seen
	}
	start := f.end - (f.end-at+l.pane-1)/l.pane*l.pane
	if f.row != 0 && start <= s.open {
		return
	}
	s.seal(l.chain.table, f)
	s.open = start
}

// close emits the window, passes it up the chain and moves on to the next.
func (l *level) close(ctx *event.Context, id groupID, by *arrival) {
	f, c := &l.frames[id], l.chain
	up := arrival{event: by.event, cause: by.cause, at: by.at}
	if l.clocked() {
		up.at = min(up.at, f.end-1)
		l.timers.stop(id)
	}
	if l.unemitted(id) {
		c.unemitted--
	}
	if l.Sliding {
		up.row = l.slide(id)
	} else {
		up.row, f.row = f.row, 0
	}
	if up.empty = up.row == 0; up.empty && !l.feedsCount(id) {
		return
	}
	c.closing = closing{l, id, up}
	f.discharge(ctx, c.deliver, by.event)
	if up.row != 0 {
		c.table.Free(up.row)
	}
}

// slide returns a new row for a sliding window, or 0 if it is empty, and moves the window a step.
func (l *level) slide(id groupID) (row aggregate.Row) {
	f, s, table := &l.frames[id], &l.slides[id], l.chain.table
	s.seal(table, f)
	if len(s.queue) > 0 {
		row = s.total(table)
	}
	s.fresh = false
	s.evict(table, f.end-l.length+l.step)
	switch {
	case l.measure == bySize:
		f.end += l.step
	case f.end > math.MaxInt64-l.step: // time has run out
		s.evict(table, math.MaxInt64)
	case len(s.queue) > 0:
		l.endAt(id, f.end)
	}
	return row
}

// feedsCount reports whether the next window is counting this one's intervals, empty ones too.
func (l *level) feedsCount(id groupID) bool {
	next := l.next
	return l.clocked() && next != nil && next.measure == bySize && next.Script == nil && next.holds(id)
}

func (l *level) tick(ctx *event.Context, id groupID) {
	tick := arrival{cause: byTick, at: ctx.IngestNS}
	if l.TickScript == nil {
		l.advance(ctx, id, ctx.IngestNS, &tick)
		if l.feedsCount(id) {
			l.begin(id, ctx.IngestNS)
		}
		return
	}
	l.timers.set(id, ctx.IngestNS+tickScriptEvery)
	// The event's arena is not reset between the groups of a tick.
	outer := ctx.Arena
	ctx.Arena = &l.chain.arena
	reply, err := l.TickScript(ctx, event.Event{}, &l.states[id], l.editsOf(id))
	if err != nil {
		l.chain.Fail(ctx, event.Event{}, err)
	}
	ctx.Arena.Reset()
	ctx.Arena = outer
	// A script that cannot run would fail on every tick, and hold the events for ever.
	if reply.emit || err != nil {
		l.close(ctx, id, &tick)
	}
}

// flush emits the events that no window has been emitted for, and empties the level.
func (l *level) flush(ctx *event.Context, id groupID) {
	if l.unemitted(id) {
		l.close(ctx, id, &arrival{cause: byFlush, at: ctx.IngestNS})
	}
	if l.Sliding {
		l.slides[id].evict(l.chain.table, math.MaxInt64)
	}
}
