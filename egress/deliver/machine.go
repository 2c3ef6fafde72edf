package deliver

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"temblor/pipeline/connector"
)

const defaultMaxBytes = 1 << 20

var errUnexplained = errors.New("the destination gave no reason")

// observer hears of the machine's troubles.
type observer interface {
	failing(endpoint int, cause error)
	recovered(endpoint int)
	// stuck has the latest cause while no endpoint works, and nil once one does.
	stuck(cause error)
	retrying()
}

// machine decides what is sent, where and when, and settles the messages.
type machine struct {
	Options
	backoff  connector.Reconnect
	chance   func() float64
	observer observer

	waiting   queue
	closed    bool
	byteLimit int // MaxBytes, or less after TooLarge
	endpoints endpoints
	idle      []*Request
	link      link
}

func newMachine(o Options, backoff connector.Reconnect, chance func() float64, observer observer) *machine {
	o.MaxMessages, o.MaxBytes = cmp.Or(o.MaxMessages, math.MaxInt), cmp.Or(o.MaxBytes, defaultMaxBytes)
	o.Concurrency = max(o.Concurrency, 1)
	m := &machine{
		Options: o, backoff: backoff, chance: chance, observer: observer,
		byteLimit: o.MaxBytes, endpoints: make(endpoints, len(o.Endpoints)),
	}
	for slot := o.Concurrency - 1; slot >= 0; slot-- {
		m.idle = append(m.idle, &Request{Slot: slot})
	}
	return m
}

// wants reports whether less than a full request waits.
func (m *machine) wants() bool {
	return m.waiting.count < m.MaxMessages && m.waiting.size < m.byteLimit
}

func (m *machine) add(p *connector.Parcel, now instant) {
	m.waiting.pushBack(span{parcel: p, to: p.Len(), arrived: now})
}

// close says that no more parcels will come.
func (m *machine) close(now instant) {
	m.closed = true
	m.link.hasten(now)
}

func (m *machine) underWay() int { return m.Concurrency - len(m.idle) }

func (m *machine) done() bool {
	return m.closed && m.waiting.count == 0 && m.underWay() == 0 && m.link.unconfirmed.count == 0
}

// next returns a request to send now, or else when to ask again if nothing happens before.
func (m *machine) next(now instant) (*Request, instant) {
	due := m.due()
	if len(m.idle) == 0 {
		return nil, never
	} else if due > now {
		return nil, due
	}
	chosen, due := m.endpoints.choose(now)
	if chosen < 0 {
		return nil, due
	}
	if chosen != m.link.endpoint && m.link.unconfirmed.count > 0 {
		m.link.hasten(now)
		return nil, never
	}
	r := m.idle[len(m.idle)-1]
	m.idle = m.idle[:len(m.idle)-1]
	r.Endpoint, r.attempt = chosen, m.endpoints[chosen].begin(now)
	m.fill(r)
	return r, now
}

// due returns when there is a request to make, endpoints allowing.
func (m *machine) due() instant {
	if m.waiting.count == 0 {
		if m.Hangups != nil && !m.link.up && !m.closed {
			return m.link.redialAt
		}
		return never
	}
	if m.Linger == 0 || m.closed || !m.wants() || m.waiting.pressing() || m.OneEnvelope && m.mixed() {
		return 0
	}
	return m.waiting.all()[0].arrived + m.Linger
}

// mixed reports whether the first request can be seen to end at another envelope.
func (m *machine) mixed() bool {
	spans := m.waiting.all()
	front, back := spans[0], spans[len(spans)-1]
	return !bytes.Equal(front.parcel.Envelope(front.from), back.parcel.Envelope(back.to-1))
}

func (m *machine) fill(r *Request) {
	for m.waiting.count > 0 && r.count < m.MaxMessages {
		front := m.waiting.all()[0]
		head := front.head(m.MaxMessages-r.count, m.byteLimit-r.size)
		if head.len() == 0 && r.count == 0 {
			head = front.first(1)
		}
		if m.OneEnvelope {
			head = sameEnvelope(head, r)
		}
		if head.len() == 0 {
			return
		}
		m.waiting.remove(head)
		r.spans, r.count, r.size = append(r.spans, head), r.count+head.len(), r.size+head.size()
		if head.last || head.to < front.to {
			return
		}
	}
}

// sameEnvelope returns the start of s that can join r.
func sameEnvelope(s span, r *Request) span {
	if s.len() == 0 || r.count > 0 && !bytes.Equal(s.parcel.Envelope(s.from), r.Envelope()) {
		return s.first(0)
	}
	return s.first(s.parcel.RunBefore(s.from, s.to) - s.from)
}

// finish takes the result of a request from next.
func (m *machine) finish(r *Request, result Result, now instant) {
	cause := cmp.Or(result.Cause, errUnexplained)
	progressed := r.settleMarked()
	if progressed && r.count == 0 {
		result.Verdict = Delivered
	}
	switch result.Verdict {
	case Delivered:
		settleAll(r.spans, nil)
		m.byteLimit += min(m.byteLimit/64+1, m.MaxBytes-m.byteLimit)
		m.link.connected(r.Endpoint, now)
	case Reject:
		settleAll(r.spans, cause)
	case Split, TooLarge:
		m.split(r, result.Verdict, cause)
	case Sent:
		m.link.sent(r, now)
	case Retry:
		if e := &m.endpoints[r.Endpoint]; progressed {
			e.failures = min(e.failures, 1)
		}
		if n := len(r.spans); n > 0 {
			r.spans[n-1].last = true
		}
		m.fail(r.Endpoint, r.attempt, r.spans, cause, result.After, now)
	}
	if result.Verdict != Retry && result.Verdict != Sent {
		m.succeed(r.Endpoint, r.attempt)
	}
	m.release(r)
}

// abandon ends a request that was cut short, which says nothing of its endpoint.
func (m *machine) abandon(r *Request) {
	r.settleMarked()
	m.waiting.pushFront(r.spans)
	m.release(r)
}

func (m *machine) release(r *Request) {
	if r.attempt.probe {
		m.endpoints[r.Endpoint].probing = false
	}
	clear(r.marks)
	*r = Request{Slot: r.Slot, spans: r.spans[:0], marks: r.marks[:0]}
	m.idle = append(m.idle, r)
}

func settleAll(spans []span, refusal error) {
	for _, s := range spans {
		s.settle(refusal)
	}
}

func (m *machine) split(r *Request, verdict Verdict, cause error) {
	if r.count <= 1 {
		settleAll(r.spans, cause)
		return
	}
	if verdict == TooLarge {
		m.byteLimit = min(m.byteLimit, max(r.size/2, 1))
	}
	r.spans[len(r.spans)-1].last = true
	i, half := 0, r.count/2
	for ; half > r.spans[i].len(); i++ {
		half -= r.spans[i].len()
	}
	if head := r.spans[i].first(half); head.to < r.spans[i].to {
		r.spans[i].from = head.to
		r.spans = slices.Insert(r.spans, i, head)
	}
	r.spans[i].last = true
	m.sendAgain(r.spans)
}

// sendAgain puts spans first in line, with no more lingering.
func (m *machine) sendAgain(spans []span) {
	for i := range spans {
		spans[i].arrived = -m.Linger
	}
	m.waiting.pushFront(spans)
}

func (m *machine) succeed(endpoint int, a attempt) {
	if e := &m.endpoints[endpoint]; e.failures > 0 && a.era == e.era {
		e.failures, e.retryAt = 0, 0
		m.observer.recovered(endpoint)
		m.observer.stuck(nil)
	}
}

// fail rests an endpoint, and queues again those of spans that have attempts left.
func (m *machine) fail(endpoint int, a attempt, spans []span, cause error, after time.Duration, now instant) {
	e := &m.endpoints[endpoint]
	if a.era == e.era || e.failures == 0 {
		e.era++
		if e.failures++; e.failures == 1 {
			m.observer.failing(endpoint, cause)
		}
	}
	if m.endpoints.working() < 0 {
		m.observer.stuck(cause)
	}
	kept, streak, limited := spans[:0], e.failures, m.backoff.MaxRetries >= 0 && len(spans) > 0
	for _, s := range spans {
		if s.failures++; limited && s.failures >= (m.backoff.MaxRetries+1)*len(m.endpoints) {
			s.settle(fmt.Errorf("given up, as `reconnect` says, after attempt %d: %w", s.failures, cause))
		} else {
			kept = append(kept, s)
		}
	}
	if len(kept) > 0 {
		m.observer.retrying()
		m.sendAgain(kept)
	}
	// With a limit on retries, the pauses start afresh for each request, or a backlog would take days to reject.
	if limited && len(m.endpoints) == 1 {
		if streak = 0; len(kept) > 0 {
			streak = kept[0].failures
		}
	}
	if streak > 0 {
		after = max(after, m.backoff.Delay(streak, m.chance()))
	}
	e.rest(a, now, after)
}
