package pipetest

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"temblor/codec"
	"temblor/codec/catalog"
	"temblor/codec/config"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/graph"
)

const (
	expectedFolder = "expected"
	rejectedFile   = "rejected.jsonl"
	extension      = ".jsonl"
	errFile        = expectedFolder + "/" + graph.ErrPort + extension
	// A long wait between two steps could otherwise be cut into very many windows.
	maxTicks = 1_000_000
)

// outcome is JSON lines, by the file that should hold them.
type outcome map[string][]string

// step is a line of input, spelt out.
type step struct {
	Event value.Value `config:"event" doc:"The event. A step without one only moves the clock."`
	Meta  value.Value `config:"meta" doc:"Its metadata."`
	Port  string      `config:"port" doc:"The input that it goes to."`
	At    *int64      `config:"at" doc:"The time in nanoseconds. What is due by then happens first."`
}

// player feeds one instance of a pipeline.
type player struct {
	*manifest
	ctx      event.Context
	instance *graph.Instance
	got      outcome
	fault    error // in writing an event down
	now      int64 // for an event without a time
	latest   int64
}

func (m *manifest) play(folder string, plan *graph.Plan, o graph.Options) (outcome, error) {
	input, err := os.ReadFile(within(folder, m.Input))
	if err != nil {
		return nil, err
	}
	format, err := catalog.New(m.Decoder, o.Limits)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Manifest, config.Under(err, "decoder"))
	}
	p := &player{manifest: m, got: outcome{}}
	p.ctx = event.Context{Arena: new(value.Arena), Limits: o.Limits, Instance: o.Instance}
	p.ctx.Rejected = func(_ string, e event.Event, cause error) { p.reject(e.Value, cause) }
	if p.instance, err = plan.Start("test", p.output); err != nil {
		return nil, err
	}
	decoder, number := format.NewDecoder(codec.Demand{Whole: true, Meta: true}), 0
	for line := range bytes.Lines(bytes.TrimPrefix(input, []byte("\uFEFF"))) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		p.ctx.Arena.Reset()
		if err := p.line(decoder, bytes.TrimRight(line, "\r\n")); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", m.Input, number, err)
		}
	}
	if m.Flush {
		p.ctx.IngestNS = p.now
		p.instance.Flush(&p.ctx)
	}
	return p.got, p.fault
}

func (p *player) line(decoder codec.Decoder, text []byte) error {
	v, err := decoder.Decode(text, &codec.Input{Arena: p.ctx.Arena, Now: p.now})
	switch {
	case errors.Is(err, codec.ErrNoEvent):
		return nil
	case err != nil && !p.Steps:
		line, _ := p.ctx.Arena.ValidUTF8(string(text))
		p.reject(value.String(line), err)
		return nil
	case err != nil:
		return err
	case p.Steps:
		return p.step(value.Keep(v)) // a tick resets the arena
	default:
		return p.send(graph.InPort, v, value.Null())
	}
}

func (p *player) step(v value.Value) error {
	s := step{Port: graph.InPort}
	if err := config.Bind(v, &s); err != nil {
		return err
	}
	if !s.Meta.IsNull() && s.Meta.Record() == nil {
		return config.Under(config.Expected("a record", s.Meta), "meta")
	}
	if s.At != nil {
		if err := p.advance(*s.At); err != nil {
			return err
		}
	}
	if _, given := v.Get("event"); !given {
		return nil
	}
	return p.send(s.Port, s.Event.Share(), s.Meta.Share())
}

// advance fires each tick at its own time.
func (p *player) advance(to int64) error {
	if to < p.latest {
		return fmt.Errorf("the clock cannot go back from %d to %d", p.latest, to)
	}
	for range maxTicks {
		due := p.instance.NextTick()
		if due == 0 || due > to {
			p.now, p.latest = to, to
			return nil
		}
		p.latest = max(due, p.latest)
		p.ctx.IngestNS = p.latest
		p.instance.Tick(&p.ctx)
	}
	return fmt.Errorf("more than %d ticks are due before this step", maxTicks)
}

func (p *player) send(port string, v, meta value.Value) error {
	receive := p.instance.Input(port)
	if receive == nil {
		return fmt.Errorf("the pipeline has no input `%s`", port)
	}
	p.ctx.IngestNS, p.latest = p.now, p.now
	receive(&p.ctx, v, meta)
	p.now++
	return nil
}

func (p *player) output(port string) graph.Output {
	file := filepath.Join(expectedFolder, strings.ReplaceAll(url.PathEscape(port), ".", "%2E")+extension)
	return graph.Output{Receive: func(ctx *event.Context, v, meta value.Value) {
		if p.Meta {
			both := ctx.Arena.NewRecord(2)
			if both.Set("event", v); meta.IsNull() {
				meta = ctx.Arena.NewRecord(0).Value()
			}
			both.Set("meta", meta)
			v = both.Value()
		}
		p.note(file, v)
	}}
}

func (p *player) reject(v value.Value, cause error) {
	p.note(rejectedFile, event.Failure(&p.ctx, v, cause))
}

func (p *player) note(file string, v value.Value) {
	text, err := json.Append(nil, v, json.Style{}, p.ctx.Limits)
	if err != nil {
		p.fault = fmt.Errorf("an event for %s cannot be written as JSON: %w", file, err)
	}
	p.got[file] = append(p.got[file], string(text))
}
