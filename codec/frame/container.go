package frame

import (
	"bytes"
	"errors"
	"fmt"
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
	if w, last := c.next.(*containerWriter); last && w.records {
		if line, ok := cutEscaped(p.Data); ok && !c.records[line.stream].open {
			w.write(&p, &line, appendEscaped)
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

type containerLine struct {
	time, message []byte
	stream        containerStream
	// complete means that the message does not go on in the stream's next line.
	complete bool
}

func streamNamed(name string) (containerStream, bool) {
	if name == streamNames[stderr] {
		return stderr, true
	}
	return stdout, name == streamNames[stdout]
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
		w.write(&p, &containerLine{time: p.time, message: p.Data, stream: p.stream}, json.AppendString)
	} else if len(p.Data) > 0 || !w.dropsBlank {
		w.emit(p)
	}
}

// write passes on line as a record, in place of p's data.
func (w *containerWriter) write(p *piece, line *containerLine, appendString func([]byte, string) []byte) {
	// A byte takes at most six to escape, but most take one: append makes room for the rest.
	const punctuation = 64
	out := w.spare(punctuation + len(line.time) + len(line.message) + len(line.message)/4)
	out = appendString(append(out, `{"time":`...), value.Borrow(line.time))
	out = append(append(append(out, `,"stream":"`...), streamNames[line.stream]...), `","message":`...)
	p.Data = append(appendString(out, value.Borrow(line.message)), '}')
	w.emit(*p)
}

func appendEscaped(dst []byte, s string) []byte {
	return append(append(append(dst, '"'), s...), '"')
}
