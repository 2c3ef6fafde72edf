package deliver

import (
	"math"
	"time"
)

// instant is the time since the machine began.
type instant = time.Duration

const (
	never = instant(math.MaxInt64)
	// probeShare keeps attempts at an endpoint that is slow to fail to a tenth of the time, while another works.
	probeShare = 10
)

// endpoint is what is known of one destination.
type endpoint struct {
	failures int // in a row
	// era counts all failures, so that an answer to a request from before the latest can be told.
	era     int
	probing bool
	// It may be tried at retryAt if no endpoint works, and else at returnAt.
	retryAt, returnAt instant
}

// attempt is how things stood when a request set out.
type attempt struct {
	began instant
	era   int
	probe bool
}

type endpoints []endpoint

// working returns the first endpoint that is not known to be failing, or -1.
func (es endpoints) working() int {
	for i := range es {
		if es[i].failures == 0 {
			return i
		}
	}
	return -1
}

// choose returns the endpoint to use now, or else -1 and when to ask again.
func (es endpoints) choose(now instant) (int, instant) {
	working, soonest := es.working(), never
	for i, e := range es {
		due := e.retryAt
		if working >= 0 {
			due = e.returnAt
		}
		if i == working || !e.probing && due <= now {
			return i, now
		}
		if !e.probing {
			soonest = min(soonest, due)
		}
	}
	return -1, soonest
}

func (e *endpoint) begin(now instant) attempt {
	a := attempt{began: now, era: e.era, probe: e.failures > 0}
	e.probing = a.probe
	return a
}

// rest keeps the endpoint unused for at least the given pause.
func (e *endpoint) rest(a attempt, now instant, pause time.Duration) {
	e.retryAt = max(e.retryAt, now+pause)
	e.returnAt = max(e.retryAt, now+(probeShare-1)*(now-a.began))
}
