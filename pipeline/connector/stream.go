package connector

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"temblor/codec"
	"temblor/codec/frame"
	"temblor/codec/value"
	"temblor/pipeline/event"
)

const (
	// ReadSize is the best size for one read: large enough to make its overhead small, and small
	// enough to stay in the CPU's cache.
	ReadSize = 256 << 10
	// A batch is handed over, flushed or not, when it has about this many frames.
	fullFrames = 8192
	// An unfinished frame up to this size is never shed.
	modestFrame = 64 << 10
)

// StreamOptions describe a stream.
type StreamOptions struct {
	// Name says in errors where the data came from: a path, or a peer's address.
	Name   string
	Origin event.Origin
	// Meta, if set, builds the `$` metadata of every event with a nil arena. It is called at most
	// once, on any goroutine, and only if the metadata is read.
	Meta func() value.Value
	// Format, if set, replaces the connector's.
	Format *Format
	// Sole means that the source has no other stream, which may then use the source's whole share.
	Sole bool
	// Local means that the input is the operator's own and the stream its only one, so that what it
	// needs for an unfinished frame, such as a decompressor's window, is never refused.
	Local bool
	// ManualTicks means that the source calls Tick at the Deadline, so that it can track what a
	// timeout lets go. Otherwise a timer does.
	ManualTicks bool
}

// Stream is one ordered run of input: a connection, a file, a partition. A source calls Wait, reads,
// calls Write or Message for what has arrived, then Flush. One goroutine at a time may use it.
type Stream struct {
	// These three are for workers. Decoder is theirs to keep a stateful decoder in.
	Name    string
	Format  *Format
	Decoder codec.Decoder

	inlet    *Inlet
	credit   Credit
	meta     func() value.Value
	metaOnce sync.Once
	frozen   value.Value
	manual   bool
	local    bool
	lost     atomic.Bool
	fault    atomic.Pointer[error]

	mu       sync.Mutex // against the timer
	reader   *frame.Reader
	timer    *time.Timer
	closed   bool
	batch    *Batch
	ack      *event.Ack
	origin   *event.Origin
	note     []byte
	remarked bool  // the batch's last remark is the current origin and note
	now      int64 // 0 after a flush
	expected int   // bytes that the call in progress may yet yield
	overflow int   // batches that it has filled
	held     int
	full     int  // Budget.BatchSize
	room     int  // the most for the batch in hand
	muted    bool // batches are dropped
}

// Open starts a stream.
func (in *Inlet) Open(o StreamOptions) *Stream {
	s := &Stream{Name: o.Name, Format: o.Format, inlet: in, meta: o.Meta, manual: o.ManualTicks, local: o.Local, origin: new(o.Origin)}
	if s.Format == nil {
		s.Format = in.format
	}
	s.credit.account, s.credit.window, s.full = &in.account, streamWindow, in.account.budget.BatchSize()
	if o.Sole {
		s.credit.window = math.MaxInt64
	}
	return s
}

// Inlet returns the inlet that opened the stream.
func (s *Stream) Inlet() *Inlet { return s.inlet }

// Meta returns the stream's frozen metadata, or null.
func (s *Stream) Meta() value.Value {
	s.metaOnce.Do(func() {
		if s.meta != nil {
			s.frozen = value.Freeze(s.meta())
		}
	})
	return s.frozen
}

// Admitted reports whether the source may read more for this stream. Any goroutine may ask.
func (s *Stream) Admitted() bool { return !s.inlet.paused.Load() && s.credit.Admitted() }

// Wait returns once Admitted is true, or ctx ends. Any goroutine may call it.
func (s *Stream) Wait(ctx context.Context) error { return s.inlet.await(ctx, s.Admitted) }

// WaitForRoom is Wait for a source that has been told to stop, and still has input that its sender
// takes for delivered. It ignores a pause. Once the agent has stopped waiting for sinks, as on a
// reload, the source may use up what is left of the budget, and then it fails.
func (s *Stream) WaitForRoom() error {
	if err := s.inlet.await(s.inlet.abort, s.credit.Admitted); err != nil && s.credit.account.budget.Exhausted() {
		return err
	}
	return nil
}

// Drained returns once everything flushed so far, and all that it led to at once, has left the
// agent, or ctx ends. Any goroutine may call it.
func (s *Stream) Drained(ctx context.Context) error {
	return s.credit.account.budget.Await(ctx, func() bool { return s.credit.used.Load() == 0 })
}

// Track makes ack wait for every event from here to the next Flush or Close. The source keeps its
// own hold on ack, and releases it after that call.
func (s *Stream) Track(ack *event.Ack) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handOver()
	s.ack = ack
}

// Annotate attaches a note, which is copied, to the events from here on; see Connector.Describe.
// An origin that is not nil replaces the stream's, and must never change.
func (s *Stream) Annotate(origin *event.Origin, note []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if origin != nil && origin != s.origin {
		s.origin, s.remarked = origin, false
	}
	if string(note) != string(s.note) {
		s.note, s.remarked = append(s.note[:0], note...), false
	}
}

// Write takes the next bytes of a byte stream. Like Message and Record, it copies them.
func (s *Stream) Write(chunk []byte) {
	s.begin(len(chunk))
	defer s.mu.Unlock()
	s.framer().Write(chunk, s.now)
}

// Message takes one whole datagram, message or request body.
func (s *Stream) Message(message []byte) {
	s.begin(len(message))
	defer s.mu.Unlock()
	s.framer().Message(message, s.now)
}

// Record takes one frame as it is, past the preprocessors. An ingestNS of 0 means now.
func (s *Stream) Record(data []byte, ingestNS int64) {
	s.begin(len(data))
	defer s.mu.Unlock()
	(*collector)(s).Frame(frame.Frame{Data: data, IngestNS: ingestNS})
}

// Reject sends input that the source itself could not make sense of to the `err` port.
func (s *Stream) Reject(data []byte, cause error) {
	s.begin(len(data))
	defer s.mu.Unlock()
	(*collector)(s).Reject(frame.Frame{Data: data}, cause)
}

// NoteFault is how a worker tells the source that a frame could not be decoded.
func (s *Stream) NoteFault(line int64, cause error) {
	if s.fault.Load() == nil {
		if line > 0 {
			cause = fmt.Errorf("line %d: %w", line, cause)
		}
		s.fault.CompareAndSwap(nil, &cause)
	}
}

// Fault returns why one of the stream's frames could not be decoded, or nil if all could so far.
// A request is answered with it, once its ack has settled.
func (s *Stream) Fault() error {
	if cause := s.fault.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Lost reports whether no frame can be found in the rest of the stream, as after damaged
// compression. A source then ends the connection, so that the sender starts afresh.
func (s *Stream) Lost() bool { return s.lost.Load() }

// Resume says, before the first Write, that the stream starts at offset in a file that begins with head.
func (s *Stream) Resume(head []byte, offset int64) { s.framer().Resume(head, offset) }

// Settled returns the offset up to which all bytes written have become events, or were skipped.
func (s *Stream) Settled() int64 { return s.framer().Settled() }

// Deadline returns when Tick is due, in nanoseconds since 1970, or 0.
func (s *Stream) Deadline() int64 { return s.framer().Deadline() }

// Tick lets go of records whose timeout has passed.
func (s *Stream) Tick() {
	s.begin(0)
	defer s.mu.Unlock()
	if !s.closed {
		s.framer().Tick(s.now)
	}
}

// Flush hands the events so far to the flow.
func (s *Stream) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flush()
}

// Close ends the stream, and flushes it with its last unterminated line.
func (s *Stream) Close() { s.end((*frame.Reader).Close) }

// Abandon is Close for a source that will read the unfinished frame again.
func (s *Stream) Abandon() { s.end((*frame.Reader).Abandon) }

func (s *Stream) end(finish func(*frame.Reader)) {
	s.begin(0)
	defer s.mu.Unlock()
	if s.reader != nil && !s.closed {
		finish(s.reader)
	}
	s.closed = true
	s.flush()
}

// begin locks the stream for a call that brings size bytes.
func (s *Stream) begin(size int) {
	s.mu.Lock()
	if s.now == 0 {
		s.now = time.Now().UnixNano()
	}
	s.expected, s.overflow = size, 0
	s.inlet.counters.BytesIn.Add(int64(size))
}

func (s *Stream) framer() *frame.Reader {
	if s.reader == nil {
		s.reader = s.Format.Decoding.NewReader((*collector)(s))
	}
	return s.reader
}

func (s *Stream) flush() {
	if s.reader != nil {
		s.chargeUnfinished()
		s.armTimer()
	}
	s.handOver()
	s.ack, s.now = nil, 0
}

// chargeUnfinished refuses a large frame that grows when unfinished ones fill their half of the
// budget. Making the stream wait instead would never free any.
func (s *Stream) chargeUnfinished() {
	budget := s.credit.account.budget
	held := s.reader.Held()
	if held == s.held || s.local {
		return
	}
	if held > max(s.held, modestFrame) && budget.unfinished.Load()+int64(held-s.held) > budget.limit/2 {
		s.reader.Shed(&codec.LimitError{
			What: "unfinished events take more", Limit: int(budget.limit / 2), Unit: "bytes", Setting: "half of " + codec.MemorySetting,
		})
		held = s.reader.Held()
	}
	budget.unfinished.Add(int64(held - s.held))
	if held < s.held {
		budget.Notify()
	}
	s.held = held
}

func (s *Stream) armTimer() {
	deadline := s.reader.Deadline()
	switch {
	case s.manual || s.closed || deadline == 0:
		if s.timer != nil {
			s.timer.Stop()
		}
	case s.timer == nil:
		s.timer = time.AfterFunc(time.Until(time.Unix(0, deadline)), s.expire)
	default:
		s.timer.Reset(time.Until(time.Unix(0, deadline)))
	}
}

func (s *Stream) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.now != 0 || s.ack != nil {
		return // the source's own Flush is coming, and sets the timer again
	}
	s.now = time.Now().UnixNano()
	// A stream that is held back has not gone quiet: the rest of the record may be waiting.
	if !s.Admitted() {
		s.now = 0
		s.timer.Reset(time.Second)
		return
	}
	s.reader.Tick(s.now)
	s.flush()
}

func (s *Stream) handOver() {
	b := s.batch
	if b == nil {
		return
	}
	if s.batch = nil; s.muted {
		b.Release()
		return
	}
	b.Ack = s.ack
	s.ack.Retain()
	b.seal()
	s.inlet.publish(b)
}
