package compile_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/compile"
	"temblor/pipeline/resolve"
	"temblor/pipeline/syntax"
)

// grammar makes programs that mostly run, and that alias and change containers in every way.
// V is a variable, R a record, A an array, E anything; the fields r and s hold records and a arrays.
var grammar = map[string][]string{
	"V": {"x", "y", "event", "state", "$m"},
	"P": {"<V>", "<V>", "<V>.r", "<V>.s", "<V>.r.r", `<V>[k]`},
	"K": {`"n"`, `"t"`, `"u"`, `"v"`, `"#{event.t}"`},
	"T": {`"a"`, `"b"`, `"c"`, `""`, `"#{<N>}"`},
	"N": {"0", "1", "2.5", "-3", "<V>.n", "<N> + <N>", "array::len(<A>)", "(for <A> of case (i, _) => i into 0 end)"},
	"R": {
		"<P>", "<P>", "<P>", "BASE", `{"n": <N>, "t": <T>, "a": <A>, "r": <P>, "s": BASE}`, "patch <R> of <D> end", "patch <P> of <D>; <D> end",
		"merge <R> of <R> end", "(<R> + <R>)", "same(<R>)", "mark(<R>, <E>)", "inner(<P>)", "again(<R>, <R>, 2)", "(match <E> of <C> => <R> case _ => <R> end)",
		`(for <A> of case (i, v) => {"k#{i}": v} into <R> end)`,
	},
	"A": {"<V>.a", "<V>.r.a", "z", "z", "[]", "[<E>, <E>]", "(<A> + <A>)", "array::push(<A>, <E>)", "array::concatenate(<A>, <A>)", "z[0:1]", "(for <A> of case (i, v) when i < 2 => v end)"},
	"E": {"<R>", "<A>", "<N>", "<T>", "<B>", "<V>.t"},
	"B": {"true", "<N> > 1", "<V>.t == <T>", "<V>.t != <T>", "<R> == <R>", "present <P>.u", "(<B> and <B>)", "(<B> or not (<B>))", "(<B> xor <B>)"},
	"C": {"case <T>", "case %{t == <T>}", "case %{present u, n >= 1}", "case %[1]", "case %(_, ...)", "case _ when <B>", `case ~ re|^a|`},
	"D": {
		"upsert <K> => <E>", `upsert "r" => <R>`, "insert <K> => <E>", `update "n" => <N>`, `erase "u"`, `move "u" => "v"`, `copy "r" => "u"`,
		`merge "r" => <R>`, "merge => <R>", "default <K> => <E>", "default => <R>",
	},
	"S": {
		"let <P> = <R>", "let <P> = <R>", "let <P>.n = <N>", "let <P>.u = <E>", "let <V>.a = <A>", "let z = <A>", "let z = z + <A> + <A>",
		"let <=P> = patch <=P> of <D>; <D> end", "let <=P> = patch <=P> of <D> end", "let <=P> = merge <=P> of <R> end", "let <=P> = <=P> + <R>",
		"let <=V>.a = array::push(<=V>.a, <E>)", "let <=V>.a = <=V>.a + <A>", "let <=V> = mark(<=V>, <E>)", "let <=V> = again(<=V>, <R>, 2)",
		"let <=P> = match <B> of case true => <S>; patch <=P> of <D> end case _ => <=P> end",
		"let <=V> = <=P>; let <=P>.n = <N>; let z = [<=V>]", "let <=P>.n = 5; let y = <=P>; let <=P>.n = 6",
		"for <A> of case (i, v) when i < 2 => <S>; <S> end", "for <P> of case (key, v) when key == k => <S>; let v.n = 7; let <P> = v end",
		"match <P> of case b = _ => <S>; let b.n = 8; let <P> = b end", "match <P> of case b = %{present r} => <S>; let <P>.u = b case _ => <S> end",
		"match <V>.t of case <T> => <S> case <T> when <B> => <S> case <T> => null case <T> => null case <T> => <S> case _ => null end",
		"match <V> of case %{t == <T>} => <S> case %{t == <T>, n > 0} => null case %{t == <T>} => null case %{t == <T>} => <S> case _ => null end",
	},
}

const prelude = `
const LEAF = {"n": 1, "t": "a", "a": [1]};
const BASE = {"n": 0, "t": "b", "a": [0, LEAF], "r": merge LEAF of {"r": LEAF} end, "s": LEAF};
fn same(r) with r end;
fn inner(r) with r.r end;
fn mark(r, v) with let r.r.u = v; patch r of upsert "v" => 1 end end;
fn again(p, q, n) of case (_, _, 0) => merge p of q end case _ => recur(patch q of upsert "n" => n end, p, n - 1) end;
match state of case %{present r} => null case _ => let state = BASE end;
let state.r.n = event.n; let state.a = [1] + [event.n];
let k = "r"; let x = patch BASE of upsert "u" => event.t end; let y = event; let z = [event.n]; let $m = event;
`

var placeholder = regexp.MustCompile(`<=?[A-Z]>`)

// generate expands a template. Each <=X> in it gets the same text.
func generate(random *rand.Rand, template string, depth int) string {
	repeated := map[string]string{}
	return placeholder.ReplaceAllStringFunc(template, func(name string) string {
		if repeated[name] == "" || name[1] != '=' {
			choices := grammar[name[len(name)-2:len(name)-1]]
			if depth > 2 {
				choices = choices[:min(4, len(choices))]
			}
			repeated[name] = generate(random, choices[random.IntN(len(choices))], depth+1)
		}
		return repeated[name]
	})
}

func generateEvent(random *rand.Rand, depth int) string {
	fields := []string{fmt.Sprintf(`"n":%d`, random.IntN(4)), fmt.Sprintf(`"t":"%c"`, 'a'+random.IntN(4)), `"a":[1,{"n":2}]`}
	if depth > 0 {
		fields = append(fields, `"r":`+generateEvent(random, depth-1), `"s":`+generateEvent(random, depth-1))
	}
	if random.IntN(4) == 0 {
		fields = append(fields, `"n": 9`) // a repeated key, and text that cannot be copied as it is
	}
	random.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	return "{" + strings.Join(fields, ",") + "}"
}

// agree checks that neither specialisation nor the reuse of memory changes anything that can be
// seen, and returns how many events the script did not fail on.
func agree(t *testing.T, text string, p *resolve.Program, inputs []string) (completed int) {
	workers := []*worker{newWorker(p, compile.Options{Unspecialised: true}), newWorker(p, compile.Options{}), newWorker(p, compile.Options{Unspecialised: true})}
	workers[0].wasteful = true
	for _, input := range inputs {
		var want string
		for i, w := range workers {
			result, err := w.run(t, input)
			if _, limited := errors.AsType[*codec.LimitError](err); limited || p.Impure {
				return completed // general code may need more memory
			}
			got := fmt.Sprintf("%s\n%v\nevent %s\nmeta %s\nstate %s",
				canonical(showResult(result, err)), err, canonical(show(w.frame.Event)), canonical(show(w.frame.Meta)), canonical(show(w.frame.State)))
			if i == 0 {
				if want = got; err == nil {
					completed++
				}
			} else if got != want {
				t.Fatalf("%s\non %s, worker %d gave\n%s\nwant\n%s", text, input, i, got, want)
			}
		}
	}
	return completed
}

// canonical drops repeated keys, which the encoder may pass on in text that nothing touched.
func canonical(text string) string {
	v, err := json.Parse(text, nil, smallLimits())
	if err != nil {
		return text
	}
	return show(rebuilt(v))
}

func rebuilt(v value.Value) value.Value {
	var heap *value.Arena
	if array := v.Array(); array != nil {
		items := heap.NewArray(array.Len())
		for _, item := range array.Items() {
			items.Append(rebuilt(item))
		}
		return items.Value()
	}
	if record := v.Record(); record != nil {
		fields := heap.NewRecord(record.Len())
		for _, field := range record.Fields() {
			fields.Set(field.Key, rebuilt(field.Value))
		}
		return fields.Value()
	}
	return v
}

func TestSpecialisationAndMemoryReuseChangeNothing(t *testing.T) {
	const programs, events = 1000, 3
	completed := 0
	for seed := range uint64(programs) {
		random := rand.New(rand.NewPCG(seed, 1))
		text := prelude + generate(random, "<S>;\n<S>;\n<S>;\n[<E>, <V>, z]", 0)
		p, err := resolved(text, smallLimits())
		if err != nil {
			t.Fatal(syntax.Report(err))
		}
		var inputs []string
		for range events {
			inputs = append(inputs, generateEvent(random, 2))
		}
		completed += agree(t, text, p, inputs)
	}
	if completed < programs*events/2 {
		t.Errorf("only %d runs completed, so the grammar tests too little", completed)
	}
}
