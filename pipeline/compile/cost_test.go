package compile_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"temblor/codec/value"
)

const logLine = `{"time":"2026-01-01T00:00:00Z","level":"error","service":"s17","agent":"curl","status":503,` +
	`"tags":{"host":"h1"},"message":"GET /a/b 503 12ms"}`

func hotScripts() map[string]string {
	var arms strings.Builder
	for i := range 20 {
		fmt.Fprintf(&arms, `case %%{service == "s%d", status >= 500} => "class%d" `, i, i)
	}
	return map[string]string{
		"filter":   `match event.level == "error" of case true => event case _ => drop end`,
		"reshape":  `patch event of insert "site" => "fra1"; move "level" => "severity"; erase "agent" end`,
		"tag":      `let event.tags.site = "fra1"; event`,
		"extract":  `match event.message of case f = ~ re|^(?P<method>[A-Z]+) (?P<path>[^ ]+) | => f case _ => emit => "err" end`,
		"classify": `let event.class = match event of ` + arms.String() + ` case _ => "other" end; event`,
		"build":    `fn label(s, n) with "#{s}:#{n}" end; {"id": label(event.service, event.status + 1), "keys": for event.tags of case (k, _) => k end}`,
	}
}

func TestHotScriptsAllocateNothing(t *testing.T) {
	for name, text := range hotScripts() {
		w := mustWorker(t, text)
		parse := mustWorker(t, "event")
		cost := func(w *worker) float64 {
			return testing.AllocsPerRun(100, func() {
				if _, err := w.run(t, logLine); err != nil {
					t.Fatal(err)
				}
			})
		}
		if n := cost(w) - cost(parse); n != 0 {
			t.Errorf("%s: %v allocations an event", name, n)
		}
	}
}

func BenchmarkScript(b *testing.B) {
	for name, text := range hotScripts() {
		b.Run(name, func(b *testing.B) {
			w := mustWorker(b, text)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := w.run(b, logLine); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// Copying shows as memory, which unlike time is the same on every run.
func bytesAllocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestLargeStateIsChangedInPlace(t *testing.T) {
	const keys, events = 20_000, 200
	var heap *value.Arena
	table, list := heap.NewRecord(keys), heap.NewArray(keys)
	for i := range keys {
		table.Set(fmt.Sprint("old", i), value.Int(0))
		list.Append(value.Int(0))
	}
	initial := heap.NewRecord(2)
	initial.Set("m", table.Value())
	initial.Set("list", list.Value())
	for _, text := range []string{
		`let state.m[event] = 1; state.m[event]`,
		`let seen = state.m; match present seen[event] of case false => let state.m[event] = {} case _ => null end; record::len(state.m)`,
		`let state.m = patch state.m of insert "#{event}" => 1; default "a" => 1; erase "old1"; update "old2" => event end; 1`,
		`let state = patch state of merge "m" => {"#{event}": 1}; update "n" => 1 end; 1`,
		`let state = merge state of {"m": {"#{event}": 1}} end; 1`,
		`let state.m = state.m + {"#{event}": 1}; 1`,
		`let state = match event of case "k3" => state case _ => merge state of {"m": {"#{event}": 1}} end end; 1`,
		`fn has(m, k) with present m[k] end; let state.m[event] = has(state.m, event); 1`,
		`match state of case %{m ~= %{present old1}} => let state.m[event] = 1 end`,
		`let state.list = array::push(state.list, event); array::len(state.list)`,
	} {
		w := mustWorker(t, "let state.n = 0;"+text)
		w.frame.State = value.Freeze(initial.Value())
		feed := func(from, to int) {
			for i := from; i < to; i++ {
				if _, err := w.run(t, fmt.Sprintf(`"k%d"`, i)); err != nil {
					t.Fatal(err)
				}
			}
		}
		feed(0, 5) // the first writes copy the constant, and make room
		if n := bytesAllocated(func() { feed(5, events) }); n > keys*24 {
			t.Errorf("%s: %d bytes allocated", text, n)
		}
	}
}

func TestAccumulatingLoopsAreLinear(t *testing.T) {
	const turns = 10_000
	for body, initial := range map[string]string{
		`let acc = acc + [i]`:                           `[]`,
		`let acc = acc + [i] + [i]`:                     `[]`,
		`let acc = array::push(acc, i)`:                 `[]`,
		`let acc = array::concatenate(acc, [i])`:        `[]`,
		`let acc = add(acc, i)`:                         `[]`,
		`let acc.a = acc.a + [size(acc)]`:               `{"a": []}`,
		`let acc = acc + "#{i}"`:                        `""`,
		`let acc = "#{acc},#{i}"`:                       `""`,
		`let acc["#{i}"] = i`:                           `{}`,
		`let acc = merge acc of {"#{i}": i} end`:        `{}`,
		`let acc = patch acc of insert "#{i}" => i end`: `{}`,
		`let acc = match i % 2 of case 0 => array::push(acc, i) case _ => acc end`: `[]`,
	} {
		w := mustWorker(t, fmt.Sprintf(`fn add(a, v) with array::push(a, v) end; fn size(r) with array::len(r.a) end;
			let acc = %s; for range::range(0, %d) of case (i, _) => %s end; acc`, initial, turns, body))
		if _, err := w.run(t, "null"); err != nil || w.frame.Context.Arena.Used() > turns*600 {
			t.Errorf("%s: used %d bytes, and gave %v", body, w.frame.Context.Arena.Used(), err)
		}
	}
}

func TestRunawayScriptsAreRefusedEarly(t *testing.T) {
	const budget = 2 << 20
	for _, body := range []string{
		`let state.m["#{i}-#{j}"] = 1`, `let state["#{i}-#{j}"].n = 1`, `let state.l = array::push(state.l, 1)`,
		`let state.m = patch state.m of upsert "#{i}-#{j}" => 1 end`, `let m["#{i}-#{j}"] = 1`, `let m = [m]`,
	} {
		w := mustWorker(t, `let state = {"m": {}, "l": []}; let m = {}; let all = range::range(0, event);
			for all of case (i, _) => for all of case (j, _) => `+body+` end end; 1`)
		w.frame.Context.Limits.Memory = budget
		var err error
		n := bytesAllocated(func() { _, err = w.run(t, "2000") })
		if err == nil || !strings.Contains(err.Error(), "the script needs more") || n > 5*budget {
			t.Errorf("%s: allocated %d bytes, and gave %v", body, n, err)
		}
	}
}

func TestLargeEventsEarnMoreScratch(t *testing.T) {
	const budget = 2 << 20
	w := mustWorker(t, `array::len(for event of case (i, v) => {"i": i, "v": v} end)`)
	w.frame.Context.Limits.Memory = budget
	event := "[" + strings.Repeat(`"1234567",`, budget/8/10) + "0]"
	if _, err := w.run(t, event); err != nil {
		t.Error(err)
	}
	if _, err := w.run(t, "["+strings.Repeat("0,", budget/32)+"0]"); err == nil {
		t.Error("a run took more than four times the budget")
	}
}
