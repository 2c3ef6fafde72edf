package event

// Acknowledged reports whether a source waits to hear the fate of the event in hand.
func (c *Context) Acknowledged() bool { return len(c.acks) > 0 }

// Seal prepares a hold that many emitted events stand for. It joins all that is held into one Ack,
// so that holding each of those events costs the same however much they stand for, and makes that
// Ack wait for what the worker emits in this batch. The hold goes on holding.
func (h *Hold) Seal(ctx *Context) {
	if len(h.acks) == 0 {
		return
	}
	if parts := h.acks; len(parts) > 1 {
		h.acks = []*Ack{NewAck(func(delivered bool) {
			for _, a := range parts {
				a.Release(delivered)
			}
		})}
	}
	if n := len(ctx.finished); n == 0 || ctx.finished[n-1] != h.acks[0] {
		h.acks[0].Retain()
		ctx.finished = append(ctx.finished, h.acks[0])
	}
}
