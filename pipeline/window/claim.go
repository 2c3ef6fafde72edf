package window

import "temblor/pipeline/event"

// claim holds the acknowledgements of open windows. Interval windows that end at nearly the same
// time share one, or every group would remember every batch that it had an event in.
type claim struct {
	hold    event.Hold
	windows int
	ending  int64
}

// Windows share a claim if they end in the same sixteenth of a step.
const claimsPerStep = 16

// hold makes f hold the acknowledgements of the event in hand.
func (l *level) hold(ctx *event.Context, f *frame) {
	if !ctx.Acknowledged() {
		return
	}
	if f.claim == nil {
		f.claim = l.claimFor(f)
		f.claim.windows++
	}
	f.claim.hold.Add(ctx)
}

func (l *level) claimFor(f *frame) *claim {
	if l.measure != byInterval {
		return new(claim)
	}
	ending := f.end / max(1, l.step/claimsPerStep)
	for _, c := range l.claims {
		if c != nil && c.ending == ending {
			return c
		}
	}
	l.nextClaim = (l.nextClaim + 1) % len(l.claims)
	l.claims[l.nextClaim] = &claim{ending: ending}
	return l.claims[l.nextClaim]
}

// discharge runs emit on behalf of the events that f holds, and then lets go of them.
func (f *frame) discharge(ctx *event.Context, emit event.Receiver, e event.Event) {
	c := f.claim
	if c == nil {
		new(event.Hold).Emit(ctx, emit, e)
		return
	}
	f.claim = nil
	c.hold.Seal(ctx)
	c.hold.Emit(ctx, emit, e)
	if c.windows--; c.windows == 0 {
		c.hold.Release(ctx)
	}
}
