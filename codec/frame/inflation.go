package frame

import (
	"io"

	"temblor/codec/frame/compression"
)

// inflation turns a decompressor, which pulls its input, into something that is pushed to. The
// decompressor runs on a goroutine of its own, strictly in turn with the caller's, until the input
// runs out at the end of a member.
//
// iter.Pull would do the same, but kills the process if its callers differ in being locked to a
// thread, and a Reader may be closed by another goroutine than the one that wrote to it.
type inflation struct {
	engine *compression.Decompressor
	// turn passes control either way. All else belongs to whichever goroutine has it.
	turn   chan struct{}
	input  []byte
	atEnd  bool
	output []byte
	made   int64
	ended  bool
	err    error
}

func newInflation(engine *compression.Decompressor) *inflation {
	f := &inflation{engine: engine, turn: make(chan struct{})}
	go f.run()
	return f
}

func (f *inflation) run() {
	<-f.turn
	f.engine.Reset(f)
	for f.err == nil && len(f.input)+f.engine.Buffered() > 0 {
		f.made = 0
		f.err = f.engine.Member(f)
	}
	f.engine.Reset(nil)
	f.input, f.ended = nil, true
	f.turn <- struct{}{}
}

func (f *inflation) yield() {
	f.turn <- struct{}{}
	<-f.turn
}

// feed gives input, or nil for the end of it, and returns the first output as more does.
func (f *inflation) feed(input []byte) []byte {
	f.input, f.atEnd = input, input == nil
	return f.more()
}

// more returns the next output, which is valid until the next call, or nil when the input is used up.
func (f *inflation) more() []byte {
	f.output = nil
	f.yield()
	return f.output
}

func (f *inflation) memory() int { return f.engine.Memory(f.made) }

// Read is the decompressor's input.
func (f *inflation) Read(p []byte) (int, error) {
	for len(f.input) == 0 {
		if f.input = nil; f.atEnd {
			return 0, io.EOF
		}
		f.yield()
	}
	n := copy(p, f.input)
	f.input = f.input[n:]
	return n, nil
}

// Write is the decompressor's output.
func (f *inflation) Write(p []byte) (int, error) {
	if len(p) > 0 {
		f.output, f.made = p, f.made+int64(len(p))
		f.yield()
	}
	return len(p), nil
}
