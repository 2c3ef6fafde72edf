// Package crononome emits events by the calendar. It sleeps until the earliest entry is due, and
// emits all that are in the order that they were written.
package crononome

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"temblor/codec/config"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/ingest/metrics/poll"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// longestSleep bounds how late an event is after the clock is set, or the host was suspended.
const longestSleep = time.Minute

// Config is the connector's settings.
type Config struct {
	Entries []Entry `config:"entries,required" doc:"The schedules: records of name, expr and, if wanted, payload."`
}

// Entry is one schedule.
type Entry struct {
	Name    string      `config:"name,required" doc:"What its events call it."`
	Expr    Schedule    `config:"expr,required" doc:"Second, minute, hour, day, month, weekday (1 is Sunday) and perhaps year, in UTC."`
	Payload value.Value `config:"payload" doc:"What its events carry."`
}

// Type returns the `crononome` connector.
func Type() connector.Type {
	return connector.Define(connector.Type{
		Name: "crononome", Structured: true,
		Doc: "Emits `{\"connector\": \"crononome\", \"ingest_ns\": TIME, \"id\": N, \"trigger\": {\"name\": NAME, \"payload\": PAYLOAD}}` " +
			"at the times of each entry, with the name in `$crononome.trigger`. A field of `expr` is a list of `*`, `A` or `A-B`, each with or without `/STEP`; " +
			"`@hourly`, `@daily`, `@weekly`, `@monthly` and `@yearly` stand for whole expressions. Times missed while it is held back give one event between them.",
	}, Config{}, func(c Config, env *connector.Env) (*connector.Connector, error) {
		var s source
		for i, e := range c.Entries {
			text := json.AppendString([]byte(`{"name":`), e.Name)
			if !e.Payload.IsNull() {
				var err error
				if text, err = json.Append(append(text, `,"payload":`...), e.Payload, json.Style{}, env.Limits); err != nil {
					return nil, config.Under(err, "entries", strconv.Itoa(i), "payload")
				}
			}
			s = append(s, &trigger{schedule: e.Expr, name: e.Name, text: append(text, '}')})
		}
		return &connector.Connector{Source: s, Describe: describe}, nil
	})
}

type trigger struct {
	schedule Schedule
	name     string
	text     []byte
	due      time.Time
}

type source []*trigger

func describe(arena *value.Arena, name []byte) value.Value {
	about, meta := arena.NewRecord(1), arena.NewRecord(1)
	about.Set("trigger", value.String(value.Borrow(name)))
	meta.Set("crononome", about.Value())
	return meta.Value()
}

func (s source) Read(ctx context.Context, in *connector.Inlet) error {
	stream := in.Open(connector.StreamOptions{})
	defer stream.Close()
	start := time.Now()
	for _, t := range s {
		t.due = t.schedule.Next(start)
	}
	for id := 0; ; {
		if s = slices.DeleteFunc(s, func(t *trigger) bool { return t.due.IsZero() }); len(s) == 0 {
			return nil
		}
		first := slices.MinFunc(s, func(a, b *trigger) int { return a.due.Compare(b.due) })
		if !poll.Sleep(ctx, min(time.Until(first.due), longestSleep)) || stream.Wait(ctx) != nil {
			return nil
		}
		now := time.Now()
		for _, t := range s {
			if t.due.After(now) {
				continue
			}
			stream.Annotate(&event.Origin{Scheme: "tremor-crononome", Path: []string{t.name}}, []byte(t.name))
			stream.Record(fmt.Appendf(nil, `{"connector":"crononome","ingest_ns":%d,"id":%d,"trigger":%s}`, now.UnixNano(), id, t.text), now.UnixNano())
			t.due = t.schedule.Next(now)
			id++
		}
		stream.Flush()
	}
}
