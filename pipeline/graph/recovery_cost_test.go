package graph_test

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"testing"

	"temblor/codec/value"
	"temblor/pipeline/journal"
)

func scripted(body string) string {
	return `use std::array; define script s state {"seen": {}, "l": []} script ` + body + `; drop end;
		create script s; select event from in into s; select event from s into out`
}

// growing are queries whose state grows with each new event.
func growing() map[string]string {
	return map[string]string{
		"keys": scripted(`let state.seen[event] = true`),
		"edits": scripted(`let state = merge state of {"seen": {"#{event}": 1}} end;
			let state.seen = patch state.seen of upsert "a" => event; erase "a" end; let state.l = array::push(state.l, event)`),
		"groups": `define window w from tumbling with interval = "1h" end; select aggr::stats::mean(1) from in[w] group by event into out`,
		"items": `define window w from tumbling with interval = "1h" end; select aggr::win::collect_flattened(event) from in[w] into out;
			define operator b from generic::batch with count = 100000000 end; create operator b; select event from in into b`,
	}
}

// stepper fills an instance, and returns a function that sends it ten new events and gives the changes.
func stepper(tb testing.TB, query string, size int) (s *session, step func() []byte) {
	s, next := start(tb, mustLoad(tb, query), true), int64(1e12)
	var buffer []byte
	send := func(events int) {
		for range events {
			buffer, next = strconv.AppendInt(buffer[:0], next, 10), next+1
			s.Input("in")(s.ctx, value.String(value.Borrow(buffer)), value.Null())
			s.ctx.Arena.Reset()
		}
	}
	s.Journal()
	var changes []byte
	for range size / 1000 {
		send(1000)
		changes = s.AppendChanges(changes[:0])
	}
	return s, func() []byte {
		send(10)
		changes = s.AppendChanges(changes[:0])
		return changes
	}
}

func TestChangesDoNotGrowWithTheState(t *testing.T) {
	for name, query := range growing() {
		size := 1_000_000
		if testing.Short() || name != "keys" && name != "groups" {
			size = 50_000
		}
		_, small := stepper(t, query, 1000)
		s, large := stepper(t, query, size)
		if a, b := len(small()), len(large()); a != b || a < 100 || a > 1000 {
			t.Errorf("%s: a step changes %d bytes of a small state, and %d of a large one", name, a, b)
		}
		saved := snapshotOf(s.Instance)
		for _, record := range saved {
			if len(record) > 300<<10 {
				t.Fatalf("%s: a record has %d bytes", name, len(record))
			}
		}
		plan := mustLoad(t, query)
		if !bytes.Equal(bytes.Join(snapshotOf(takeOver(t, plan, s, saved).Instance), nil), bytes.Join(saved, nil)) {
			t.Errorf("%s: the restored state differs", name)
		}
		if cut := start(t, plan, true); cut.Restore(saved[0]) != nil || !errors.Is(cut.Restored(), journal.ErrDamaged) || cut.Restore(saved[2]) == nil {
			t.Errorf("%s: part of a snapshot passed for all of it", name)
		}
	}
}

func TestOverwrittenAndUnchangedStateCostsNothing(t *testing.T) {
	s := start(t, mustLoad(t, scripted(`match event of case 0 => null case _ => let state.seen.a = event end`)+";"+
		`define window w from tumbling with interval = "1h" end; select aggr::stats::sum(event) from in[w] where event > 0 into out`), true)
	s.Journal()
	size := func(command string, times int) int {
		for range times {
			s.obey(command)
		}
		return len(s.AppendChanges(nil))
	}
	if idle := size("0", 5) + size("tick 2", 1) + size("flush", 1); idle != 0 {
		t.Errorf("%d bytes for no change", idle)
	}
	size("1", 1)
	if once, often := size("1", 1), size("1", 500); once != often {
		t.Errorf("%d bytes for one write, and %d for many", once, often)
	}
}

// The panes of a sliding window hold each other's items, which a snapshot must not repeat.
func TestSnapshotsOfSlidingListsAreLinear(t *testing.T) {
	const panes = 2000
	s := start(t, mustLoad(t, fmt.Sprintf(`use std::array; define window w from sliding with size = %d end;
		select array::len(aggr::win::collect_flattened(event)) from in[w] into out`, panes)), true)
	for range panes + 10 {
		s.send("1")
	}
	if size := len(bytes.Join(snapshotOf(s.Instance), nil)); size > 100*panes {
		t.Errorf("%d bytes for %d panes", size, panes)
	}
}

func BenchmarkStepChanges(b *testing.B) {
	for name, query := range growing() {
		for _, size := range []int{1000, 1_000_000} {
			b.Run(fmt.Sprint(name, "-", size), func(b *testing.B) {
				_, step := stepper(b, query, size)
				b.ReportAllocs()
				var changes []byte
				for b.Loop() {
					changes = step()
				}
				b.ReportMetric(float64(len(changes)), "changed-B/op")
			})
		}
	}
}
