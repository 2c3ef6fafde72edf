package json

import (
	stdjson "encoding/json"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/value"
)

// sprinkled returns size pieces of text, of which about one in rarity is odd.
func sprinkled(r *rand.Rand, size, rarity int, odd ...string) string {
	var text strings.Builder
	for range size {
		if r.IntN(rarity) == 0 {
			text.WriteString(odd[r.IntN(len(odd))])
		} else {
			text.WriteByte('a')
		}
	}
	return text.String()
}

func TestEscapedLengthTakesWhatAppendStringWrites(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 20_000 {
		quoted := string(AppendString(nil, sprinkled(r, r.IntN(100), 1+r.IntN(20), `"`, `"`, `"`, `\`, "\n", "é", "\x7f")))
		inside := quoted[1 : len(quoted)-1]
		text := inside + []string{"", `"`, `\`, `\u0041`, `\/`, "\x01", "\xff"}[r.IntN(7)]
		// What lies past the end in memory must not count.
		text = (text + `"\"`)[:len(text)]
		if got := EscapedLength(text); got != len(inside) {
			t.Fatalf("EscapedLength(%q) = %d, want %d", text, got, len(inside))
		}
		if got, want := firstMisfit(text), firstMisfitPortably(text); got != want {
			t.Fatalf("firstMisfit(%q) = %d, but %d portably", text, got, want)
		}
	}
}

func TestStringMembersOfAnySizeFitAnyRoom(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for range 20_000 {
		record, members := new(value.Arena).NewRecord(1), map[string]string{}
		for i := range 1 + r.IntN(3) {
			key := value.NewKey(strconv.Itoa(i) + sprinkled(r, r.IntN(40), 200, `"`, "é"))
			text := sprinkled(r, r.IntN(70), 100, `"`, `\`, "\n", "é")
			record.Add(&key, value.String((text + `"`)[:len(text)]))
			members[key.Name()] = text
		}
		room, guard := r.IntN(240), strings.Repeat("#", 64)
		memory := append(make([]byte, room), guard...)
		got, err := Append(memory[:0:room], record.Value(), Style{}, codec.DefaultLimits())
		want, _ := stdjson.Marshal(members)
		if err != nil || string(got) != string(want) || string(memory[room:]) != guard {
			t.Fatalf("got %s, %v, want %s; after the buffer is %q", got, err, want, memory[room:])
		}
	}
}

func TestIntegersAreWrittenAsStrconvDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	numbers := []int64{math.MinInt64, math.MaxInt64}
	for n := range int64(10_000) {
		numbers = append(numbers, n, n*10_001, n*1e8, int64(r.Uint64())>>r.IntN(64))
	}
	for _, n := range numbers {
		if got, err := Append(nil, value.Int(n), Style{}, codec.DefaultLimits()); err != nil || string(got) != strconv.FormatInt(n, 10) {
			t.Fatalf("%d is written %s, %v", n, got, err)
		}
	}
}
