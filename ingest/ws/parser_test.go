package ws

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gobwas/ws"

	"temblor/codec"
)

type transcript []string

func (x *transcript) message(opcode ws.OpCode, data []byte) {
	*x = append(*x, fmt.Sprintf("%d %s", opcode, data))
}

func (x *transcript) reject(_ ws.OpCode, _ []byte, cause error) { *x = append(*x, cause.Error()) }

func (x *transcript) control(opcode ws.OpCode, payload []byte) error {
	x.message(opcode, payload)
	return nil
}

func newLimits(message, unfinished int) *limits {
	return &limits{message: codec.LimitError{What: "large", Limit: message}, unfinished: codec.LimitError{What: "crowded", Limit: unfinished}}
}

func clientFrame(opcode ws.OpCode, final bool, payload string) []byte {
	return ws.MustCompileFrame(ws.MaskFrameWith(ws.NewFrame(opcode, final, []byte(payload)), [4]byte{1, 2, 3, 4}))
}

func parse(t *testing.T, input []byte, step int) (found transcript) {
	t.Helper()
	p := parser{limits: newLimits(100_000, math.MaxInt), out: &found}
	for chunk := range slices.Chunk(bytes.Clone(input), step) {
		if err := p.write(chunk); err != nil {
			found = append(found, err.Error())
			break
		}
	}
	if p.end(); p.limits.held.Load() != 0 {
		t.Errorf("%d bytes are still counted", p.limits.held.Load())
	}
	return found
}

func TestMessagesSurviveAnyCuts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var input []byte
		var want transcript
		for range 5 {
			var whole string
			opcode := ws.OpText
			for final := false; !final; opcode = ws.OpContinuation {
				piece := strings.Repeat("abc", []int{0, 1, 42, 43, 300}[random.IntN(5)])
				final, whole = random.IntN(2) == 0, whole+piece
				if input = append(input, clientFrame(opcode, final, piece)...); !final && random.IntN(2) == 0 {
					input = append(input, clientFrame(ws.OpPing, true, "ping")...)
					want.message(ws.OpPing, []byte("ping"))
				}
			}
			want.message(ws.OpText, []byte(whole))
		}
		for _, step := range []int{1, 1 + random.IntN(200), len(input)} {
			if got := parse(t, input, step); !slices.Equal(got, want) {
				t.Fatalf("in steps of %d: got %q, want %q", step, got, want)
			}
		}
	}
}

func TestUnfinishedMessagesShareALimit(t *testing.T) {
	var found transcript
	shared := newLimits(1<<20, 150<<10)
	for range 2 {
		p := parser{limits: shared, out: &found}
		if err := p.write(clientFrame(ws.OpText, false, strings.Repeat("x", 100<<10))); err != nil {
			t.Fatal(err)
		}
	}
	if len(found) != 1 || !strings.HasPrefix(found[0], "crowded") {
		t.Errorf("found %q", found)
	}
}

func TestFramesAreAsTheLibraryWritesThem(t *testing.T) {
	for _, size := range []int{0, 125, 126, 65535, 65536} {
		payload := make([]byte, size)
		if !bytes.Equal(appendFrame(nil, ws.OpBinary, payload), ws.MustCompileFrame(ws.NewBinaryFrame(payload))) {
			t.Errorf("a frame of %d bytes differs", size)
		}
	}
}

type counter struct {
	transcript
	messages int
}

func (c *counter) message(ws.OpCode, []byte) { c.messages++ }

func TestWholeMessagesAllocateNothing(t *testing.T) {
	var out counter
	p := parser{limits: newLimits(1<<20, 1<<20), out: &out}
	input := bytes.Repeat(clientFrame(ws.OpText, true, strings.Repeat("x", 200)), 100)
	if allocations := testing.AllocsPerRun(9, func() { _ = p.write(input) }); allocations != 0 || out.messages != 1000 {
		t.Errorf("%v allocations for each read, and %d messages", allocations, out.messages)
	}
}

func FuzzParser(f *testing.F) {
	f.Add(slices.Concat(clientFrame(ws.OpText, false, "a"), clientFrame(ws.OpPing, true, "b"), clientFrame(ws.OpContinuation, true, "c")), uint8(2))
	f.Add([]byte("\x82\xff\x7f\xff\xff\xff\xff\xff\xff\xff0000payload"), uint8(0))
	f.Fuzz(func(t *testing.T, input []byte, step uint8) {
		if whole, cut := parse(t, input, len(input)+1), parse(t, input, int(step)+1); !slices.Equal(whole, cut) {
			t.Errorf("whole it is %q, and cut up %q", whole, cut)
		}
	})
}
