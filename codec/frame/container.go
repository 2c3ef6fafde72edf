package frame

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/json"
	"temblor/codec/value"
)

// containerStream is the output of a container that a line came from.
type containerStream uint8

const (
	stdout containerStream = iota
	stderr
	streamCount
)

var streamNames = [streamCount]string{"stdout", "stderr"}

var (
	errNotContainer = errors.New("expected a CRI line (TIME stdout|stderr P|F MESSAGE) or a Docker json-file line")
	errNotDocker    = errors.New("expected a Docker json-file line, with a string `log` and a `stream` of stdout or stderr")
)

type containerConfig struct {
	Output string `config:"output" doc:"\"record\" for JSON with time, stream and message, or \"message\" for that alone."`
}

func (c *containerConfig) Validate() error {
	return config.Under(config.OneOf("output", c.Output, "record", "message"), "output")
}

func planContainer(settings value.Value, o *DecodeOptions) (step, error) {
	c := containerConfig{"message"}
	if o.Codec.Name == "json" {
		c.Output = "record"
	}
	err := config.Bind(settings, &c)
	limits, limit, dropsBlank := o.Limits, eventLimit(o.Limits), o.Codec.Text
	return step{
		role: wantsLines | unwraps,
		make: func() stage { return &containerReader{joiner: joiner{limit: limit}, limits: limits} },
		// Writing the record waits for the end of the chain, so that `multiline` sees bare messages.
		last: func() stage { return &containerWriter{records: c.Output == "record", dropsBlank: dropsBlank} },
	}, err
}

// joiner is what the stages that join lines into records, one for each stream, have in common.
type joiner struct {
	link
	limit   sizeLimit
	records [streamCount]part
	// times are those of the records' first lines.
	times [streamCount][]byte
}

func (j *joiner) parts() []part { return j.records[:] }

func (j *joiner) shed(cause error) bool { return j.shedParts(j.records[:], cause) }

// open starts a record with the line p.
func (j *joiner) open(p *piece) {
	j.records[p.stream].begin(p.Frame, p.at)
	j.times[p.stream] = append(j.times[p.stream][:0], p.time...)
	j.hold(&j.records[p.stream], p.Data, j.limit, 0)
}

// extend adds data to the record of p's stream.
func (j *joiner) extend(p *piece, data []byte) {
	record := &j.records[p.stream]
	j.hold(record, data, j.limit, 0)
	if j.reader.decoding.interleaved {
		j.reader.spanning(record.origin)
	}
}

// release passes on the stream's record, if it has one.
func (j *joiner) release(stream containerStream) {
	record := &j.records[stream]
	if record.open && !record.skipping {
		j.emit(piece{Frame: record.frame(), extent: whole, stream: stream, at: record.origin, time: j.times[stream]})
	}
	record.end()
}

// releaseIf passes on the records that are due, the older first.
func (j *joiner) releaseIf(due func(*part) bool) {
	order := [...]containerStream{stdout, stderr}
	if a, b := &j.records[stdout], &j.records[stderr]; b.line < a.line || b.origin < a.origin {
		order[0], order[1] = stderr, stdout
	}
	for _, stream := range order {
		if due(&j.records[stream]) {
			j.release(stream)
		}
	}
}

func (j *joiner) finish() { j.releaseIf(func(*part) bool { return true }) }

// containerReader is the `container` preprocessor.
type containerReader struct {
	joiner
	limits codec.Limits
	// arena is nil until a Docker line comes.
	arena *value.Arena
}

func (c *containerReader) put(p piece) {
	if len(p.Data) == 0 {
		return
	}
	if c.writesRecords() {
		if record, ok := c.appendWhole(c.spare(recordRoom(len(p.Data))), p.Data); ok {
			p.Data = record
			c.next.base().emit(p)
			return
		}
	}
	parse := parseCRI
	if p.Data[0] == '{' {
		parse = c.parseDocker
	}
	line, err := parse(p.Data)
	if err != nil {
		c.reject(p.Frame, err)
		return
	}
	p.Data, p.stream, p.time, p.verbatim = line.message, line.stream, line.time, false
	switch open := c.records[p.stream].open; {
	case open:
		if c.extend(&p, p.Data); line.complete {
			c.release(p.stream)
		}
	case line.complete:
		c.emit(p)
	default:
		c.open(&p)
	}
}

// writesRecords reports whether the next stage is the last, and makes a record of each message.
func (c *containerReader) writesRecords() bool {
	w, last := c.next.(*containerWriter)
	return last && w.records
}

// appendWhole appends the record of a line that is a whole message, if that is quickly done.
func (c *containerReader) appendWhole(dst, data []byte) ([]byte, bool) {
	if data[0] == '{' {
		time, message, stream, ok := cutEscaped(value.Borrow(data))
		if !ok || c.records[stream].open {
			return dst, false
		}
		return appendRecord(dst, time, message, stream, true), true
	}
	line, err := parseCRI(data)
	if err != nil || !line.complete || c.records[line.stream].open {
		return dst, false
	}
	return appendRecord(dst, value.Borrow(line.time), value.Borrow(line.message), line.stream, false), true
}

func (c *containerReader) takeRun(r *Run) (n int) {
	if !c.writesRecords() {
		return 0
	}
	out := c.spare(2 * len(r.Data))
	for ; n < len(r.Spans); n++ {
		longer, ok := c.appendWhole(out, r.Data[r.Spans[n].From:r.Spans[n].To])
		if !ok || len(longer)-len(out) > c.reader.decoding.limit.bytes || len(longer) > math.MaxUint16 {
			break
		}
		r.Spans[n], out = Span{uint16(len(out)), uint16(len(longer))}, longer
	}
	if n > 0 {
		r.Data, r.Spans, r.JSON = out, r.Spans[:n], true
		c.reader.out.Frames(r)
	}
	return n
}

type containerLine struct {
	time, message []byte
	stream        containerStream
	// complete means that the message does not go on in the stream's next line.
	complete bool
}

// streamNamed has no branch on which it is, as they alternate at random.
func streamNamed(name string) (stream containerStream, known bool) {
	if len(name) != len("stdout") {
		return stdout, false
	}
	if name[len("std")] == 'e' {
		stream = stderr
	}
	return stream, name == streamNames[stream]
}

// parseCRI reads "TIME STREAM TAGS MESSAGE", where the first of the tags is P for partial or F for full.
func parseCRI(data []byte) (line containerLine, err error) {
	const afterStream = len("stdout ")
	time, rest, _ := bytes.Cut(data, []byte{' '})
	if len(rest) <= afterStream || rest[afterStream-1] != ' ' {
		return line, errNotContainer
	}
	stream, known := streamNamed(value.Borrow(rest[:afterStream-1]))
	tags, message, _ := bytes.Cut(rest[afterStream:], []byte{' '})
	if !known || len(tags) == 0 || tags[0] != 'P' && tags[0] != 'F' || len(tags) > 1 && tags[1] != ':' {
		return line, errNotContainer
	}
	return containerLine{time, message, stream, tags[0] == 'F'}, nil
}

// parseDocker reads {"log": MESSAGE, "stream": STREAM, "time": TIME}, where a full message ends in a line feed.
func (c *containerReader) parseDocker(data []byte) (line containerLine, err error) {
	if c.arena == nil {
		c.arena = new(value.Arena)
	}
	c.arena.Reset()
	v, err := json.Parse(value.Borrow(data), c.arena, c.limits)
	if err != nil {
		return line, fmt.Errorf("invalid Docker json-file line: %w", err)
	}
	log, _ := v.Get("log")
	time, _ := v.Get("time")
	name, named := v.Get("stream")
	stream, known := streamNamed(name.Str())
	if log.Kind() != value.KindString || named && !known {
		return line, errNotDocker
	}
	message, complete := strings.CutSuffix(log.Str(), "\n")
	if complete {
		message = strings.TrimSuffix(message, "\r")
	}
	return containerLine{value.View(time.Str()), value.View(message), stream, complete}, nil
}

// containerWriter ends a chain that has `container` in it.
type containerWriter struct {
	link
	records, dropsBlank bool
}

func (w *containerWriter) put(p piece) {
	if w.records {
		p.Data = appendRecord(w.spare(recordRoom(len(p.time)+len(p.Data))), value.Borrow(p.time), value.Borrow(p.Data), p.stream, false)
	}
	if len(p.Data) > 0 || !w.dropsBlank {
		w.emit(p)
	}
}

// recordRoom is about enough for the record of so much text. A byte takes at most six to escape, but most take one.
func recordRoom(size int) int { return 64 + size + size/4 }

// appendRecord appends a message as JSON. escaped means that it and its time are as inside a JSON string.
func appendRecord(dst []byte, time, message string, stream containerStream, escaped bool) []byte {
	if escaped {
		dst = append(append(append(dst, `{"time":"`...), time...), `","stream":"`...)
		return append(append(append(append(dst, streamNames[stream]...), `","message":"`...), message...), `"}`...)
	}
	dst = append(json.AppendString(append(dst, `{"time":`...), time), `,"stream":"`...)
	return append(json.AppendString(append(append(dst, streamNames[stream]...), `","message":`...), message), '}')
}
