package graph_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func randomWindow(random *rand.Rand, last bool) string {
	n, more := 1+random.IntN(12), ""
	if random.IntN(3) == 0 {
		more = fmt.Sprint(", idle_timeout = ", random.IntN(30))
	}
	// A sliding window that moves by its whole length holds each event once, like the others.
	kinds := []string{
		fmt.Sprint("tumbling with size = ", n, more),
		fmt.Sprint("tumbling with size = ", n, more, " script event.g"),
		fmt.Sprint("tumbling with interval = ", n, more),
		fmt.Sprint("tumbling with align = true, interval = ", n, more),
		fmt.Sprint("tumbling with interval = ", n, more, " script event.t"),
		fmt.Sprint("tumbling state 0 script from tick true script let state = state + 1; [state % ", n, " == 0, event.g == 1]"),
		fmt.Sprint("sliding with size = ", n, ", step = ", n, more),
		fmt.Sprint("sliding with interval = ", n, ", step = ", n, more),
		fmt.Sprint("sliding with align = true, interval = ", n, ", step = ", n, more, " script event.t"),
	}
	if !last {
		kinds = kinds[:6]
	}
	return kinds[random.IntN(len(kinds))]
}

func TestEveryWindowOfAChainCountsEachEventOnce(t *testing.T) {
	const events = 80
	random := rand.New(rand.NewPCG(11, 12))
	for range 500 {
		var query string
		var names []string
		for i, length := 0, 1+random.IntN(3); i < length; i++ {
			names = append(names, fmt.Sprint("w", i))
			query += fmt.Sprintf("define window w%d from %s end;\n", i, randomWindow(random, i == length-1))
		}
		query += `select "#{window} #{aggr::stats::count()}" from in[` + strings.Join(names, ",") + "] group by event.g into out"
		s, now := &source{session: start(t, mustLoad(t, query), false)}, int64(100)
		for range events {
			// The clocks of two sources disagree a little.
			now += random.Int64N(1<<random.IntN(5)) + 1e8*int64(random.IntN(40)/39)
			s.ctx.IngestNS = now - random.Int64N(3)
			if random.IntN(3) == 0 {
				s.batch("", func() { s.Tick(s.ctx) }).Release(true)
			}
			s.deliver(fmt.Sprintf(`{"g":%d,"t":%d}`, random.IntN(3), now-random.Int64N(20)))
		}
		s.batch("", func() { s.Flush(s.ctx) }).Release(true)
		counted := map[string]int{}
		for _, line := range s.lines {
			name, count, _ := strings.Cut(strings.Trim(strings.TrimPrefix(line, "out: "), `"`), " ")
			n, _ := strconv.Atoi(count)
			counted[name] += n
		}
		for _, name := range names {
			if counted[name] != events || len(counted) != len(names) || len(s.settled) != events || s.NextTick() != 0 {
				t.Fatalf("%s\ncounted %v, settled %d, next tick at %d", query, counted, len(s.settled), s.NextTick())
			}
		}
	}
}
