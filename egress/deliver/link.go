package deliver

import (
	"slices"
	"time"
)

// How long after the latest write the first check for confirmation comes. Each write checks too, so
// under load the timer never fires. Checks that find nothing new double the wait.
const (
	urgentCheck  = time.Millisecond       // a source is held up, or the sink is draining
	awaitedCheck = 5 * time.Millisecond   // a source waits to acknowledge
	idleCheck    = 250 * time.Millisecond // only memory is at stake
	slowestCheck = 500 * time.Millisecond
)

// link is the state of a Confirmer's connection.
type link struct {
	up       bool
	endpoint int
	upSince  instant
	// brief counts the connections in a row that ended soon after they were made.
	brief    int
	redialAt instant

	unconfirmed queue
	surplus     int // confirmed bytes of the first message
	hastened    bool
	checked     instant
	fruitless   int // checks in a row
}

func (l *link) connected(endpoint int, now instant) {
	if !l.up || endpoint != l.endpoint {
		l.up, l.endpoint, l.upSince = true, endpoint, now
	}
}

func (l *link) sent(r *Request, now instant) {
	l.connected(r.Endpoint, now)
	l.unconfirmed.pushBack(r.spans...)
	l.checked, l.fruitless, l.hastened = now, -1, false
}

// hasten says that nothing more will be sent before all is confirmed.
func (l *link) hasten(now instant) {
	if !l.hastened {
		l.hastened, l.checked, l.fruitless = true, now, 0
	}
}

// urgent reports whether anything but an acknowledgement waits for the next confirmation.
func (m *machine) urgent() bool {
	return m.closed || m.link.hastened || m.link.unconfirmed.pressing()
}

// checkAt returns when to ask for confirmation.
func (m *machine) checkAt() instant {
	spans := m.link.unconfirmed.all()
	if len(spans) == 0 {
		return never
	}
	wait := idleCheck
	if m.urgent() {
		wait = urgentCheck
	} else if spans[len(spans)-1].parcel.Replayable() {
		wait = awaitedCheck
	}
	return m.link.checked + min(wait<<min(max(m.link.fruitless, 0), 10), slowestCheck)
}

// confirm takes what Confirmer.Confirm returned.
func (m *machine) confirm(bytes int, lost error, now instant) {
	l := &m.link
	current := attempt{began: now, era: m.endpoints[l.endpoint].era}
	l.checked, l.surplus = now, l.surplus+bytes
	if l.fruitless++; bytes > 0 {
		l.fruitless = 0
	}
	for l.unconfirmed.count > 0 {
		front := l.unconfirmed.all()[0]
		head := front.head(front.len(), l.surplus)
		if head.len() == 0 {
			break
		}
		l.surplus -= head.size()
		l.unconfirmed.remove(head)
		head.settle(nil)
		m.succeed(l.endpoint, current)
	}
	if lost == nil {
		return
	}
	if l.brief++; now-l.upSince > m.backoff.Max {
		l.brief = 1
	}
	l.up, l.surplus, l.redialAt = false, 0, now+m.backoff.Delay(l.brief, m.chance())
	if l.unconfirmed.count > 0 {
		spans := slices.Clone(l.unconfirmed.all())
		l.unconfirmed = queue{}
		m.fail(l.endpoint, current, spans, lost, 0, now)
	}
}
