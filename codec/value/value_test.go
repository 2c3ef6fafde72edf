package value_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
)

func text(t *testing.T, v value.Value) string {
	t.Helper()
	out, err := json.Append(nil, v, json.Style{}, codec.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func parse(t *testing.T, buffer []byte, arena *value.Arena) value.Value {
	t.Helper()
	v, err := json.Parse(value.Borrow(buffer), arena, codec.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// TestRecordsBehaveLikeAnOrderedMap crosses the sizes at which a record gains and loses its index.
func TestRecordsBehaveLikeAnOrderedMap(t *testing.T) {
	for _, arena := range []*value.Arena{nil, new(value.Arena)} {
		for _, keys := range []int{5, 60, 1500} {
			r := rand.New(rand.NewPCG(uint64(keys), 1))
			record, values, order := arena.NewRecord(0), map[string]int64{}, []string(nil)
			set := func(key string, n int64) {
				if _, had := values[key]; !had {
					order = append(order, key)
				}
				values[key] = n
			}
			for n := range int64(keys) {
				key := strconv.Itoa(r.IntN(keys))
				record.AddDecoded(key, value.Int(n))
				set(key, n)
			}
			for n := range int64(8 * keys) {
				key := value.NewKey(strconv.Itoa(r.IntN(keys)))
				want, had := values[key.Name()]
				if got, found := record.Find(&key); found != had || got.Int() != want {
					t.Fatalf("%d keys: %s is %d, %v; want %d, %v", keys, key.Name(), got.Int(), found, want, had)
				}
				if deleting := n/int64(2*keys)%2 == 1; deleting || r.IntN(5) == 0 {
					record.Delete(key.Name())
					delete(values, key.Name())
					order = slices.DeleteFunc(order, func(k string) bool { return k == key.Name() })
				} else {
					record.Put(&key, value.Int(n))
					set(key.Name(), n)
				}
				if r.IntN(keys) == 0 {
					record = record.Clone(arena, 0)
				}
				if r.IntN(keys) > 0 {
					continue
				}
				var got []string
				for _, f := range record.Fields() {
					got = append(got, f.Key)
				}
				if record.Len() != len(order) || !slices.Equal(got, order) {
					t.Fatalf("%d keys: the order is %v, want %v", keys, got, order)
				}
			}
		}
	}
}

func TestAWriteDoesNotShowThroughAnotherHolder(t *testing.T) {
	var arena value.Arena
	const original = `{"a":{"b":[1,{"c":2}]},"d":3}`
	v := parse(t, []byte(original), &arena).Share()
	edited := v.Own(&arena)
	a, _ := edited.Record().OwnField("a")
	b, _ := a.Record().OwnField("b")
	b.Array().OwnItem(1).Record().Set("c", value.Int(9))
	if got := text(t, edited); got != `{"a":{"b":[1,{"c":9}]},"d":3}` {
		t.Errorf("the copy is %s", got)
	}
	if !value.Equal(v, parse(t, []byte(original), nil)) {
		t.Error("the original changed")
	}
}

func TestKeptValuesOutliveTheirBufferAndArena(t *testing.T) {
	var arena value.Arena
	buffer := []byte(`{"s":"plain","e":"a\nb","n":1.50,"i":7,"r":{"k":["x",{"y":"z"}]},"loose":[1, "two"]}`)
	v := parse(t, buffer, &arena)
	whole := value.Keep(v)
	v.Record().Own(&arena).Set(arena.Copy("added"), value.Bytes([]byte(arena.Copy("bin"))))
	want, edited := text(t, v), value.Keep(v)
	var heap *value.Arena
	state := heap.NewRecord(0)
	for _, f := range v.Record().Fields() {
		state.Set(f.Key, f.Value)
	}

	arena.Reset()
	copy(buffer, make([]byte, len(buffer)))
	parse(t, []byte(`{"other":"\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t\t","more":{"a":[0]}}`), &arena)
	if text(t, edited) != want || text(t, state.Value()) != want {
		t.Errorf("kept %s and %s, want %s", text(t, edited), text(t, state.Value()), want)
	}
	if k, _ := whole.Get("r", "k"); text(t, k) != `["x",{"y":"z"}]` {
		t.Errorf("kept %s", text(t, whole))
	}
}

func TestKeepCopiesASharedContainerOnce(t *testing.T) {
	var arena value.Arena
	v := value.Int(1)
	for range 100 {
		v = arena.ArrayOf(v, v)
	}
	if items := value.Freeze(v).Array().Items(); items[0].Array() != items[1].Array() {
		t.Error("the halves are separate copies")
	}
}

// TestFrozenValuesAreReadWithoutWrites is for the race detector.
func TestFrozenValuesAreReadWithoutWrites(t *testing.T) {
	wide := `{"k":{"lazy":[1]}`
	for i := range 100 {
		wide += fmt.Sprintf(`,"k%d":%d`, i, i)
	}
	frozen := value.Freeze(parse(t, []byte(wide+"}"), new(value.Arena)))
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			var arena value.Arena
			mine := frozen.Own(&arena).Record()
			inner, _ := mine.OwnField("k")
			inner.Record().Delete("lazy")
			if lazy, _ := value.Keep(frozen).Get("k", "lazy"); lazy.Array().Len() != 1 {
				t.Error("the frozen value changed")
			}
		})
	}
	readers.Wait()
}

func TestSpareSurvivesOutgrowingTheArena(t *testing.T) {
	var arena value.Arena
	var kept []string
	for size := 1; size < 1<<22; size *= 7 {
		kept = append(kept, arena.Commit(append(arena.Spare(), strings.Repeat(strconv.Itoa(size%10), size)...)))
	}
	for _, s := range kept {
		if s != strings.Repeat(strconv.Itoa(len(s)%10), len(s)) {
			t.Errorf("the text of %d bytes was overwritten", len(s))
		}
	}
}
