package graph_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"temblor/pipeline/graph"
	"temblor/pipeline/journal"
	"temblor/pipeline/stdlib"
)

func snapshotOf(i *graph.Instance) (records [][]byte) {
	for record := range i.Snapshot() {
		records = append(records, bytes.Clone(record))
	}
	return records
}

// takeOver returns a session that goes on from saved records, as if s had been killed.
func takeOver(t testing.TB, plan *graph.Plan, s *session, saved [][]byte) *session {
	t.Helper()
	next := start(t, plan, true)
	for _, record := range saved {
		record = bytes.Clone(record)
		if err := next.Restore(record); err != nil {
			t.Fatal(err)
		}
		clear(record)
	}
	if err := next.Restored(); err != nil {
		t.Fatal(err)
	}
	next.Journal()
	next.ctx.IngestNS, next.down = s.ctx.IngestNS, s.down
	return next
}

func (d dice) command(now *int64) string {
	switch n := d.IntN(1000); {
	case n < 150:
		*now += d.Int64N(60_000_000)
		return fmt.Sprint(d.pick("at ", "tick "), *now)
	case n < 170:
		return d.pick("down out", "up out", "up out")
	case n < 171:
		return "flush"
	default:
		return d.event()
	}
}

func TestRestoredRunsMatchUninterruptedOnes(t *testing.T) {
	for seed := range uint64(150) {
		d := dice{rand.New(rand.NewPCG(seed, 1))}
		query := [...]func() string{d.scriptQuery, d.windowQuery, d.scriptQuery, d.windowQuery, d.operatorQuery}[seed%5]()
		plan := mustLoad(t, query)
		steady, s := start(t, plan, true), start(t, plan, true)
		s.Journal()
		var saved [][]byte
		now, steps := int64(1), 20
		if strings.Contains(query, "00, step = 300") || strings.Contains(query, "size = 400") {
			steps = 120 // for sketches to outgrow their bare samples
		}
		both := func(command string) {
			steady.lines, s.lines = nil, nil
			steady.obey(command)
			if s.obey(command); !slices.Equal(s.lines, steady.lines) || s.NextTick() != steady.NextTick() || s.Holding() != steady.Holding() {
				t.Fatalf("seed %d, %s\n%s\ngot  %q, next at %d\nwant %q, next at %d", seed, query, command, s.lines, s.NextTick(), steady.lines, steady.NextTick())
			}
		}
		for range steps {
			for range d.IntN(20) {
				both(d.command(&now))
			}
			if d.IntN(10) == 0 { // a snapshot that overtakes the changes, and may be lost
				if records := snapshotOf(s.Instance); d.IntN(2) == 0 {
					saved = records
				}
			}
			if saved = append(saved, s.AppendChanges(nil)); len(s.AppendChanges(nil)) > 0 {
				t.Fatalf("seed %d: changes were reported twice", seed)
			}
			if d.IntN(6) == 0 {
				saved = snapshotOf(s.Instance)
			}
			if d.IntN(3) == 0 {
				s = takeOver(t, plan, s, saved)
			}
		}
		both("up out")
		holding := s.Holding()
		if both("flush"); s.Holding() || seed%5 < 4 && holding != (len(s.lines) > 0) {
			t.Fatalf("seed %d, %s\nHolding was %v, Flush gave %q, and it is now %v", seed, query, holding, s.lines, s.Holding())
		}
	}
}

// everything has each kind of state.
const everything = `use std::array; use std::win;
define script s state {"seen": {}, "l": []} script
  let state.seen[event.j] = [event.f, event.o, <<1>>, event.n / 2, null, true, false];
  let state.seen = patch state.seen of erase "k3" end;
  let state.l = array::push(state.l, event.n);
  let $class = event.k; let $rate = 3;
  match event.n == 0 of case true => emit state => "all" case _ => event end
end;
define window a from tumbling state 0 script from tick false script let state = state + 1; state % 2 == 0 end;
define window b from sliding with size = 4 end;
define window c from tumbling with interval = "1h" end;
define operator batch from generic::batch with count = 4 end;
define operator counter from generic::counter;
define operator bucket from grouper::bucket;
define operator share from qos::percentile;
define operator pressure from qos::backpressure;
define operator turns from qos::roundrobin with outputs = ["out", "other"] end;
create script s; create operator batch; create operator counter; create operator bucket;
create operator share; create operator pressure; create operator turns;
select event from in into s; select event from s/all into out;
select [group[0], aggr::win::collect_nested(event.n), aggr::win::collect_flattened(event.f), aggr::win::first(event.o), aggr::win::last(event.n), win::cardinality()]
from s[a, b] where event.n % 40 == 0 group by event.n % 3 into out;
select [aggr::stats::count(), aggr::stats::sum(event.n), aggr::stats::min(event.n), aggr::stats::max(event.n), aggr::stats::mean(event.n),
  aggr::stats::var(event.n), aggr::stats::hdr(event.n % 9), aggr::stats::dds(event.n % 9 - 3)] from s[c] into out;
select event from s into bucket; select event.k from bucket into share; select event from share into pressure;
select event from pressure into counter; select event from counter into turns;
select event from turns into batch; select event from turns/other into out/other; select event from batch into out;`

// sample runs the events that the golden file was made from.
func sample(t testing.TB, plan *graph.Plan) (s *session, saved [][]byte) {
	s = start(t, plan, true)
	s.Journal()
	for n := 1; n <= 330; n++ {
		s.send(fmt.Sprintf(`{"k":"k%d","j":"k%d","n":%d,"f":1.50,"o":{"x":[%d]}}`, n%2, n%5, n*10, n))
		if n == 300 {
			s.AppendChanges(nil)
			saved = snapshotOf(s.Instance)
		} else if n > 300 && n%10 == 0 {
			saved = append(saved, s.AppendChanges(nil))
		}
	}
	return s, saved
}

func TestGoldenState(t *testing.T) {
	plan := mustLoad(t, everything)
	steady, saved := sample(t, plan)
	current := fmt.Sprintf("testdata/state/version-%d.bin", journal.Version)
	if _, err := os.Stat(current); err != nil {
		t.Fatal("a new version needs a sample, which is now written:", os.WriteFile(current, bytes.Join(saved, nil), 0o600))
	}
	goOn := func(s *session) []string {
		s.lines = nil
		for n := range 20 {
			s.obey(fmt.Sprint("at ", 100_000_000*n+1))
			s.send(fmt.Sprintf(`{"k":"k%d","j":"j","n":%d,"f":2,"o":1}`, n%2, n*20))
		}
		s.obey("flush")
		return s.lines
	}
	want := goOn(steady)
	for version := 1; version <= journal.Version; version++ {
		golden, err := os.ReadFile(fmt.Sprintf("testdata/state/version-%d.bin", version))
		if err != nil {
			t.Fatal(err)
		}
		if version == journal.Version && !bytes.Equal(golden, bytes.Join(saved, nil)) {
			t.Error("the format has changed, so its version must rise")
		}
		if got := goOn(takeOver(t, plan, steady, [][]byte{golden})); !slices.Equal(got, want) {
			t.Errorf("version %d: got %q, want %q", version, got, want)
		}
	}
}

func TestUnsoundRecordsAreRefused(t *testing.T) {
	plan := mustLoad(t, everything)
	_, saved := sample(t, plan)
	restore := func(plan *graph.Plan, records ...[]byte) error {
		s := start(t, plan, true)
		for _, record := range records {
			_ = s.Restore(record) // the first error stays
		}
		return s.Restored()
	}
	newer := append([]byte{journal.Version + 1}, saved[0][1:]...)
	if err := restore(plan, newer); err == nil || !strings.Contains(err.Error(), "needs a later Temblor") {
		t.Error("a newer version gave", err)
	}
	if err := restore(mustLoad(t, windowedMean), saved...); err == nil {
		t.Error("another program took the state")
	}
	unsound := [][][]byte{{saved[1]}, {saved[0], saved[2]}, {saved[0], saved[1], saved[1]}, {saved[0], saved[0]}}
	for i := 1; i < len(saved[1]); i += 13 {
		flipped := bytes.Clone(saved[1])
		flipped[i] ^= 4
		unsound = append(unsound, [][]byte{saved[0], flipped}, [][]byte{saved[0], saved[1][:i]})
	}
	for i, records := range unsound {
		if err := restore(plan, records...); !errors.Is(err, journal.ErrDamaged) {
			t.Errorf("case %d gave %v", i, err)
		}
	}
}

// FuzzRestore also frames its input soundly, or it would never get past a checksum.
func FuzzRestore(f *testing.F) {
	const header = 18
	plan := mustLoad(f, everything)
	_, saved := sample(f, plan)
	body := func(frame []byte) []byte { return frame[header : len(frame)-4] }
	reframe := func(frame, body []byte) []byte {
		frame = append(binary.LittleEndian.AppendUint32(bytes.Clone(frame[:header-4]), uint32(len(body))), body...)
		return binary.LittleEndian.AppendUint32(frame, crc32.Checksum(frame, crc32.MakeTable(crc32.Castagnoli)))
	}
	f.Add(body(saved[0]), body(saved[1]))
	f.Add(saved[0], saved[1])
	f.Fuzz(func(t *testing.T, snapshot, changes []byte) {
		for _, records := range [][2][]byte{{snapshot, changes}, {reframe(saved[0], snapshot), reframe(saved[1], changes)}} {
			if s := start(t, plan, true); s.Restore(records[0]) == nil && s.Restore(records[1]) == nil {
				// What was accepted can be saved again.
				takeOver(t, plan, s, snapshotOf(s.Instance))
			}
		}
	})
}

func TestCancellingEndsAScript(t *testing.T) {
	s := start(t, mustLoad(t, `use std::range; define script s script
		let all = range::range(0, event);
		for all of case (_, _) => for all of case (_, _) => for all of case (i, _) => let n = i end end end; 1
	end; create script s; select event from in into s; select event from s into out`), true)
	s.ctx.Limits.Memory, s.ctx.Cancelled = 1<<60, new(atomic.Bool)
	s.send("2")
	go s.ctx.Cancelled.Store(true)
	if s.send("100000"); len(s.lines) != 2 || s.lines[0] != "out: 1" || !strings.Contains(s.lines[1], "the script was cancelled") {
		t.Error(s.lines)
	}
}

// A function that remembered its calls would need a part in the journal, and none has one.
func TestNoFunctionHasStateToLose(t *testing.T) {
	for _, path := range stdlib.Paths() {
		module, _ := stdlib.Lookup(path)
		for _, f := range module.Functions {
			if f.Stateful {
				t.Errorf("%s::%s is stateful, but cannot be recovered", path, f.Name)
			}
		}
	}
}
