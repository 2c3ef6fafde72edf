package ledger_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
)

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func stays[T ledger.Record](t *testing.T, stored string, want T) {
	t.Helper()
	stored = `{"version":1,"record":` + stored + `}`
	got, err := ledger.Decode[T]([]byte(stored))
	same(t, err, nil)
	same(t, got, want)
	same(t, string(ledger.Encode(want)), stored)
}

// What version 1 stores must be read for as long as that version is.
func TestVersion1(t *testing.T) {
	stays(t, `{"commit":"c","station":"a","through":9,"sent":{"1":{"events":2,"bytes":3}},"taken":{"0":{"events":4,"bytes":5}},`+
		`"holding":true,"stopped":true,"state_after":6,"snapshot":{"records":1,"bytes":7},"changes":{"records":2,"bytes":8}}`,
		ledger.Cursor{
			Commit: "c", Station: "a", Through: 9, Sent: ledger.Tally{1: {Events: 2, Bytes: 3}}, Taken: ledger.Tally{0: {Events: 4, Bytes: 5}},
			Holding: true, Stopped: true, StateAfter: 6, Snapshot: ledger.Run{Records: 1, Bytes: 7}, Changes: ledger.Run{Records: 2, Bytes: 8},
		})
	stays(t, `{"state":"closed","opened":"0001-01-01T00:00:00Z","mode":"hard","failure":"f","discarded":3,"tidied":true}`,
		ledger.Gate{State: task.Closed, Mode: task.Hard, Failure: "f", Discarded: 3, Tidied: true})
	stays(t, `{"station":"a","labels":{"k":"v"},"term_ns":5,"claims":{"d.1.2":3},"unable":{"e":"why"},"leaving":true}`,
		ledger.Lease{
			Station: "a", Labels: map[string]string{"k": "v"}, Term: 5, Claims: map[string]uint64{ledger.Deployment("d").Claim(ledger.Slot{Task: 1, Partition: 2}): 3},
			Unable: map[ledger.Deployment]string{"e": "why"}, Leaving: true,
		})
	stays(t, `{"flow":"f","deployment":"d"}`, ledger.Entry{Flow: "f", Deployment: "d"})
	stays(t, `{"deployment":"d","bundle":{"flow":"f","main":"m","files":{"m":"text"}},"shape":"s"}`,
		ledger.Flow{Deployment: "d", Bundle: task.Bundle{Flow: "f", Main: "m", Files: map[string]string{"m": "text"}}, Shape: "s"})
	same(t, ledger.Pack([]ledger.Item{{Pipe: 1, Events: 300, Tickets: [][]byte{{'a'}, {'b', 'c'}}}}, 7),
		[][]byte{[]byte("\x11\x01\xac\x02\x02\x01a"), []byte("\x10\x02bc")})

	s, slot := ledger.Deployment("d").Session("s"), ledger.Slot{Task: 1, Partition: 2}
	same(t, strings.ReplaceAll(fmt.Sprint([]string{
		s.Gate(), s.Guard(), s.Queue(slot), s.Hold(slot), s.Results(), s.Cursor(slot), s.Entrance(), s.Exit(), s.Receipt("r"), s.Snapshot(slot), s.Changes(slot),
	}), "temblor.v1.d.s.", ""),
		"[gate guard work.queue.1.2 work.hold.1.2 results cursor.task.1.2 cursor.entrance cursor.exit receipt.r state.snapshot.1.2 state.changes.1.2]")
	same(t, []string{ledger.FlowKey("a.b"), ledger.EntryKey("s"), ledger.LeaseKey("a")},
		[]string{"$KV.temblor_v1_registry.flow.YS5i", "$KV.temblor_v1_registry.session.s", "$KV.temblor_v1_stations.a"})
}

func TestALaterVersionIsRefused(t *testing.T) {
	if _, err := ledger.Decode[ledger.Gate]([]byte(`{"version":2,"record":[]}`)); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Error(err)
	}
	if _, _, err := new(ledger.Joiner).Add([]byte{0x20}); err == nil {
		t.Error("a binary record of version 2 was taken")
	}
}

func FuzzParcels(f *testing.F) {
	f.Add([]byte("\x01\x02\x02\x01a\x02bc\x00\x00\x00"), uint8(3))
	f.Add([]byte("\x01\x02\x7f"), uint8(90))
	f.Fuzz(func(t *testing.T, parcel []byte, size uint8) {
		items, err := ledger.Unpack(parcel)
		if err != nil {
			return
		}
		var joiner ledger.Joiner
		var again []ledger.Item
		most := 2 + int(size)
		for _, message := range ledger.Pack(items, most) {
			record, whole, err := joiner.Add(bytes.Clone(message))
			if err != nil || len(message) > most || whole && len(record) == 0 {
				t.Fatalf("%q: %v", message, err)
			}
			some, _ := ledger.Unpack(record)
			again = append(again, some...)
		}
		same(t, again, items)
	})
}

func TestOnlyAHarsherModeOvertakes(t *testing.T) {
	gate := ledger.Gate{State: task.Open}
	var changes []bool
	for _, mode := range []task.CloseMode{task.Soft, task.Soft, task.Hard, task.Soft, task.Instant, task.Hard} {
		var changed bool
		gate, changed = gate.Closing(mode)
		changes = append(changes, changed)
	}
	same(t, changes, []bool{true, false, true, false, true, false})
	_, changed := ledger.Gate{State: task.Closed, Mode: task.Soft}.Closing(task.Instant)
	same(t, changed, false)
}

func TestSoftMove(t *testing.T) {
	// The door leads to 2, and 2 to 0 both directly and by way of 1, which 0 leads back to.
	plan := task.Plan{Tasks: make([]task.Task, 3), Pipes: []task.Pipe{{From: task.Door, To: 2}, {From: 2, To: 1}, {From: 2, To: 0}, {From: 1, To: 0}, {From: 0, To: 1}}}
	type slots = []ledger.Slot
	at := func(t, p int) ledger.Slot { return ledger.Slot{Task: t, Partition: p} }
	for _, c := range []struct {
		queued, holding, flush slots
		closes                 bool
	}{
		{closes: true},
		{queued: slots{at(0, 0)}},
		{queued: slots{at(0, 0)}, holding: slots{at(2, 0)}},
		{holding: slots{at(0, 0), at(2, 0), at(1, 0), at(2, 1)}, flush: slots{at(2, 0), at(2, 1)}},
		{holding: slots{at(0, 0), at(1, 0)}, flush: slots{at(1, 0)}},
	} {
		flush, closes := ledger.SoftMove(plan, c.queued, c.holding)
		same(t, flush, c.flush)
		same(t, closes, c.closes)
	}
}

func TestSnapshotsCostNoMoreThanTheChanges(t *testing.T) {
	const key, step = 32, 100
	var c ledger.Cursor
	var state, written int64
	for range 1_000_000 / step {
		state += key * step
		c.Changes = ledger.Run{Records: c.Changes.Records + 1, Bytes: c.Changes.Bytes + key*step}
		if c.WantsSnapshot() {
			c.Snapshot, c.Changes, written = ledger.Run{Records: 1, Bytes: state}, ledger.Run{}, written+state
		}
	}
	if written == 0 || written > 3*state {
		t.Errorf("snapshots of a state that grew to %d bytes came to %d", state, written)
	}
}

// From any claims at all, a few rounds leave each slot with one suitable holder, and the load even.
func TestDutiesSettle(t *testing.T) {
	const d = ledger.Deployment("d")
	labels := map[string]string{"role": "x"}
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		plan := task.Plan{Tasks: []task.Task{{Partitions: 1, Labels: labels, Reads: true}, {Partitions: 1 + r.IntN(9)}, {Partitions: 1 + r.IntN(9)}}}
		live, seq := make([]ledger.Lease, 1+r.IntN(5)), uint64(0)
		for i := range live {
			live[i] = ledger.Lease{Station: fmt.Sprint(i), Claims: map[string]uint64{}}
			if i%2 == 0 {
				live[i].Labels = labels
			}
			for _, slot := range ledger.Slots(plan) {
				if seq++; r.IntN(3) == 0 {
					live[i].Claims[d.Claim(slot)] = seq
				}
			}
		}
		reader := slices.IndexFunc(live, func(l ledger.Lease) bool { return l.Labels != nil && l.Station == d.Holder(live, ledger.Slot{}) })
		for range 2*len(ledger.Slots(plan)) + 2 {
			for _, i := range r.Perm(len(live)) {
				seq++
				kept := map[string]uint64{}
				for slot, duty := range d.Duties(plan, live, live[i].Station) {
					if duty == ledger.Hold {
						kept[d.Claim(slot)] = seq
					}
				}
				live[i].Claims = kept
			}
		}
		var loads []int
		total := 0
		for i, l := range live {
			loads, total = append(loads, len(l.Claims)), total+len(l.Claims)
			if reads := l.Claims[d.Claim(ledger.Slot{})] != 0; reads && l.Labels == nil || !reads && i == reader {
				t.Fatalf("seed %d: the source is misplaced: %+v", seed, live)
			}
		}
		if total != len(ledger.Slots(plan)) || slices.Max(loads)-slices.Min(loads) > 1 ||
			slices.ContainsFunc(ledger.Slots(plan), func(s ledger.Slot) bool { return d.Holder(live, s) == "" }) {
			t.Fatalf("seed %d: %+v", seed, live)
		}
	}
}
