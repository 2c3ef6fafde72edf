package stdlib

import (
	"os"
	"sync"
	"time"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func systemModule() Module {
	return Module{Doc: "The agent and its host.", Functions: []Function{
		native("hostname() -> string", "The host's name, as it was when first asked for.",
			func(ctx *event.Context, _ []value.Value) (value.Value, error) {
				name, err := hostname()
				return foreignText(ctx, name), err
			}),
		nullary("instance() -> string", "The agent's name.",
			func(ctx *event.Context) value.Value { return foreignText(ctx, ctx.Instance) }).impure(),
		nullary("version() -> string", "The agent's version.",
			func(*event.Context) value.Value { return value.String(Version) }),
		nullary("ingest_ns() -> integer", "When the event arrived, in nanoseconds since 1970.",
			func(ctx *event.Context) value.Value { return value.Int(ctx.IngestNS) }).impure(),
		nullary("nanotime() -> integer", "The time now. It reads the clock, so `ingest_ns` is cheaper.",
			func(*event.Context) value.Value { return value.Int(time.Now().UnixNano()) }).impure(),
	}}
}

var hostname = sync.OnceValues(os.Hostname)

// Version is the agent's version, which the linker sets.
var Version = "devel"
