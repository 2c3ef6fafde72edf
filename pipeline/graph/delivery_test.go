package graph_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"temblor/pipeline/event"
)

// source sends each event as a batch of its own, and notes how each is settled.
type source struct {
	*session
	settled []string
}

// batch runs work as a worker does, and returns what the sink would release.
func (s *source) batch(name string, work func()) *event.Ack {
	var ack *event.Ack
	if name != "" {
		ack = event.NewAck(func(delivered bool) { s.settled = append(s.settled, fmt.Sprint(name, " ", delivered)) })
	}
	s.ctx.Begin(ack)
	work()
	return s.ctx.End()
}

func (s *source) deliver(text string) { s.batch(text, func() { s.send(text) }).Release(true) }

func (s *source) expect(want ...string) {
	s.t.Helper()
	if slices.Sort(s.settled); !slices.Equal(s.settled, want) {
		s.t.Fatalf("settled %q, want %q", s.settled, want)
	}
	s.settled = nil
}

const holders = `
define window sized from tumbling with size = 10 end;
define window one from tumbling with size = 1 end;
define window timed from tumbling with interval = 100 end;
define window moving from sliding with interval = 200, step = 100 end;
define window stated from tumbling state 0 script false end;
define operator batch from generic::batch with count = 10 end;
create operator batch;
create stream s;
`

func TestHeldEventsAreAcknowledgedOnlyOnDelivery(t *testing.T) {
	for _, selects := range []string{
		"select 1 from in[sized] into out",
		"select 1 from in[timed] group by event into out",
		"select 1 from in[moving] group by event into out",
		"select 1 from in[stated] into out",
		"select 1 from in[one, timed, sized] group by event into out",
		"select event from in into batch; select event from batch into out",
		"select 1 from in[one] into batch; select 1 from batch[one] into s; select 1 from s[timed] into out",
		"select event from in into out; select 1 from in[sized] into out",
	} {
		for _, delivered := range []bool{true, false} {
			t.Run(selects, func(t *testing.T) {
				s := &source{session: start(t, mustLoad(t, holders+selects), false)}
				s.deliver("1")
				s.deliver("2")
				output := s.batch("", func() { s.Flush(s.ctx) })
				s.expect()
				output.Release(delivered)
				s.expect(fmt.Sprint("1 ", delivered), fmt.Sprint("2 ", delivered))
			})
		}
	}
}

func TestAnOpenGroupHoldsBackNoOther(t *testing.T) {
	s := &source{session: start(t, mustLoad(t, `
		define window w from tumbling with size = 2 end;
		select 1 from in[w] where event > 0 group by event % 2 into out`), false)}
	s.deliver("1")
	s.deliver("0")
	s.expect("0 true")
	s.deliver("2")
	s.deliver("4")
	s.expect("2 true", "4 true")
}

func TestWindowsThatShareAHoldShareItsFailure(t *testing.T) {
	s := &source{session: start(t, mustLoad(t, `
		define window w from tumbling with interval = 1600 end;
		select 1 from in[w] group by event into out`), false)}
	s.deliver("1")
	s.obey("at 2")
	s.deliver("2")
	s.batch("", func() { s.obey("tick 1601") }).Release(false)
	s.batch("", func() { s.obey("tick 1602") }).Release(true)
	if !slices.Contains(s.settled, "1 false") || len(s.settled) != 2 {
		t.Fatalf("settled %q", s.settled)
	}
}

func randomJSON(random *rand.Rand, depth int) string {
	var parts []string
	switch kind := random.IntN(4 + min(depth, 1)*3); kind {
	case 0:
		return fmt.Sprint(random.Int64N(1e6) - 5e5)
	case 1:
		return fmt.Sprint(random.IntN(100), ".25")
	case 2:
		return fmt.Sprintf(`"plain%d"`, random.Uint32())
	case 3:
		return fmt.Sprintf(`"line\n%d"`, random.Uint32())
	case 4:
		for range random.IntN(4) {
			parts = append(parts, randomJSON(random, depth-1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	default:
		for i := range random.IntN(4) {
			parts = append(parts, fmt.Sprintf(`"k%d":%s`, i, randomJSON(random, depth-1)))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
}

// Each event's buffer and arena are ruined after it. With -tags poison, so is every other arena.
func TestHeldValuesSurviveTheirBuffers(t *testing.T) {
	const prelude = `
		define window all from tumbling with size = 1000 end;
		define window few from tumbling with size = 3 end;
		define window moving from sliding with size = 1000, step = 7 end;
		define window remember from tumbling state [] script let state = state + [event]; state[0] != state[0] end;
		define operator batch from generic::batch with count = 1000 end;
		define script edit script let event.extra = [event.v]; event.extra[0] end;
		create operator batch; create script edit; create stream many;
		select event from in into edit;
		select group[0] from many group by each(event) into out;`
	random := rand.New(rand.NewPCG(9, 10))
	for _, selects := range []string{
		"select event from edit into batch; select event from batch into out",
		"select aggr::win::collect_flattened(event) from edit[all] into many",
		"select aggr::win::collect_flattened(event.v) from in[moving] into many",
		"select aggr::win::collect_flattened(event.v) from in[remember] into many",
		`select aggr::win::collect_flattened(event.v) from in[few, all] into many having window == "all"`,
		"select aggr::win::first(event.v) from in[all] group by event.n into out",
		"select aggr::win::last($v) from in[all] group by event.n into out",
		"select group[1] from in[all] group by set(event.n, event.v) into out",
	} {
		s := start(t, mustLoad(t, prelude+selects), false)
		for range 10 {
			var want []string
			for n := range 1 + random.IntN(60) {
				v := randomJSON(random, 3)
				s.meta = `{"v":` + v + `}`
				s.send(fmt.Sprintf(`{"n":%d,"v":%s}`, n, v))
				want = append(want, "out: "+v)
			}
			if s.Flush(s.ctx); !slices.Equal(s.lines, want) {
				t.Fatalf("%s:\ngot  %q\nwant %q", selects, s.lines, want)
			}
			s.lines = nil
		}
	}
}
