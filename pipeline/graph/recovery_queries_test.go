package graph_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// dice makes up stateful queries, and events for them.
type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) several(most int, separator string, one func() string) string {
	parts := make([]string, 1+d.IntN(most))
	for i := range parts {
		parts[i] = one()
	}
	return strings.Join(parts, separator)
}

func (d dice) event() string {
	return fmt.Sprintf(`{"k":"k%d","j":"k%d","n":%d,"f":%s,"o":{"k%d":{"x":1.50},"z":[%d]}}`, d.IntN(6), d.IntN(40), d.IntN(1000),
		d.pick("0", "1.50", "-2.5e3", "1e-7", "18446744073709551615", "77"), d.IntN(6), d.IntN(9))
}

// write returns a statement that changes `state`, or fails in trying.
func (d dice) write() string {
	v := func() string {
		return d.pick("event.n", "event.f", "event.o", "event", "{}", "[event.k]", "<<(event.n % 200)>>", "event.n / 3", "null", "true",
			`{"#{event.k}": {"#{event.j}": 1}}`, "state.m.o.z", "[<<1>>, event.f]")
	}
	key := func() string { return d.pick(`"#{event.k}"`, `"#{event.j}"`, `"k1"`, `"k2"`) }
	edit := func() string {
		return d.pick("insert "+key()+" => "+v(), "upsert "+key()+" => "+v(), "upsert "+key()+" => "+v(), "update "+key()+" => "+v(),
			"erase "+key(), "erase "+key(), "move "+key()+" => "+key(), "copy "+key()+" => "+key(), "default "+key()+" => "+v(),
			"merge "+key()+" => event.o", "merge => event.o", "default => event.o")
	}
	record, list := d.pick("state.m", "state.m", "state.m", "state.m[event.k]", "state"), d.pick("state.l", "state.l", "state.m[event.k]")
	statement := d.pick(
		fmt.Sprintf("let %s[%s] = %s", record, key(), v()),
		fmt.Sprintf("let %s[%s][%s] = %s", record, key(), key(), v()),
		fmt.Sprintf("let %s = patch %[1]s of %s end", record, d.several(3, "; ", edit)),
		fmt.Sprintf("let %s = patch %[1]s of %s end", record, d.several(3, "; ", edit)),
		fmt.Sprintf("let %s = merge %[1]s of {%s: %s, \"o\": event.o} end", record, key(), v()),
		fmt.Sprintf("let %s = %[1]s + {%s: %s}", record, key(), v()),
		fmt.Sprintf("let %s = array::push(%[1]s, %s)", list, v()),
		fmt.Sprintf("let %s = %s", list, d.pick("array::concatenate("+list+", event.o.z)", list+" + [event.n, 1]", "[]")),
		d.pick("let state.m = {}", `let state = {"l": state.l, "m": event.o}`, "let state.old = state.m"),
	)
	return fmt.Sprintf("match event.n %% %d of case 0 => %s case _ => null end", 1+d.IntN(5), statement)
}

const firstState = `state {"m": {"k1": {}}, "l": []}`

func (d dice) scriptQuery() string {
	return fmt.Sprintf(`use std::array; define script s %s script %s; state end; create script s;
		select event from in into s; select event from s into out`, firstState, d.several(6, ";\n", d.write))
}

func (d dice) window(last bool) string {
	more := d.pick("", "", ", max_groups = 5", ", idle_timeout = 200000000")
	if last && d.IntN(2) == 0 {
		return d.pick("sliding with size = 7, step = 2", "sliding with size = 5", "sliding with size = 700, step = 300",
			"sliding with interval = 500000000, step = 70000000", "sliding with interval = 400000000, step = 100000000, align = true") + more + " end"
	}
	return d.pick(
		"tumbling with size = 3"+more+" end", "tumbling with size = 400"+more+" end",
		"tumbling with interval = 150000000"+more+" end", "tumbling with interval = 90000000, align = true"+more+" end",
		"tumbling with interval = 300"+more+" script event.n end",
		`tumbling state {"l": [], "t": 0}
		 script from tick let state.t = state.t + 1; state.t % 4 == 0
		 script let state.l = array::push(state.l, event.n); let state[event.k] = 1; [(array::len(state.l) + record::len(state) + state.t) % 5 == 0, event.n > 500] end`,
	)
}

func (d dice) windowQuery() string {
	query, names := "use std::array; use std::record; use std::win;\n", []string{"a", "b", "c"}[:1+d.IntN(3)]
	for i, name := range names {
		query += fmt.Sprintf("define window %s from %s;\n", name, d.window(i == len(names)-1))
	}
	aggregates := d.several(6, ", ", func() string {
		return "aggr::" + d.pick("stats::count()", "stats::sum(event.f)", "stats::min(event.f)", "stats::max(event.n)", "stats::mean(event.n / 7)",
			"stats::var(event.n)", "stats::stdev(event.f)", "stats::hdr(event.n * event.n)", "stats::dds(event.f)", "win::first(event.o)",
			"win::last(event)", "win::collect_flattened(event.n)", "win::collect_nested(event.f)", "win::last(win::cardinality())")
	})
	return query + fmt.Sprintf("select [window, group, %s] from in[%s] %s into out", aggregates, strings.Join(names, ", "),
		d.pick("", "group by event.k", "group by event.j", "group by set(event.o.z, each([event.k, 1.5]))"))
}

func (d dice) operatorQuery() string {
	query := `define script m script let $class = event.k; let $rate = 2; let $dimensions = event.o.z; let $cardinality = 4; event end;
		create script m; select event from in into m;`
	from := "m"
	for _, name := range []string{"a", "b", "c"}[:1+d.IntN(3)] {
		kind := d.pick("generic::batch with count = 3 end", "generic::batch with count = 9, timeout = 100000000 end", "generic::counter",
			"grouper::bucket", `debug::history with op = "x", name = "h" end`, "qos::backpressure", "qos::percentile with step_up = 0.1 end",
			`qos::roundrobin with outputs = ["out", "other"] end`)
		query += fmt.Sprintf("define operator %s from %s; create operator %[1]s; select event from %[3]s into %[1]s;\n", name, kind, from)
		if from = name; strings.Contains(kind, "roundrobin") {
			query += fmt.Sprintf("select event from %s/other into out/other;\n", name)
		}
	}
	return query + fmt.Sprintf("select %s from %s into out", d.pick("event", "[event, $]"), from)
}
