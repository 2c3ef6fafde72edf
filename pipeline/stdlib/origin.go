package stdlib

import (
	"strconv"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func originModule() Module {
	part := func(signature, doc string, read func(ctx *event.Context) value.Value) Function {
		return nullary(signature, doc, func(ctx *event.Context) value.Value {
			if ctx.Origin == nil {
				return value.Null()
			}
			return read(ctx)
		}).impure()
	}
	return Module{Doc: "Where the event entered. Each function gives null for an event that no source made.", Functions: []Function{
		part("scheme() -> string", "The kind of source.", originScheme),
		part("host() -> string", "The sender's host.", originHost),
		part("port() -> integer", "The sender's port, or null.", originPort),
		part("path() -> array", "What else the source says, as strings.", originPath),
		part("as_uri_string() -> string", "All of it, as `scheme://host:port/path`.", originURI),
		part("as_uri_record() -> record", "All of it, under `scheme`, `host`, `port` and `path`.", func(ctx *event.Context) value.Value {
			return recordOf(ctx, []string{"scheme", "host", "port", "path"}, originScheme(ctx), originHost(ctx), originPort(ctx), originPath(ctx))
		}),
	}}
}

// foreignText makes a string of text from outside, such as a file's name, which may not be UTF-8.
func foreignText(ctx *event.Context, text string) value.Value {
	text, _ = ctx.Arena.ValidUTF8(text)
	return value.String(text)
}

func originScheme(ctx *event.Context) value.Value { return value.String(ctx.Origin.Scheme) }

func originHost(ctx *event.Context) value.Value { return foreignText(ctx, ctx.Origin.Host) }

func originPort(ctx *event.Context) value.Value {
	if ctx.Origin.Port == 0 {
		return value.Null()
	}
	return integer(ctx.Origin.Port)
}

func originPath(ctx *event.Context) value.Value {
	path := ctx.Arena.NewArray(len(ctx.Origin.Path))
	for _, segment := range ctx.Origin.Path {
		path.Append(foreignText(ctx, segment))
	}
	return path.Value()
}

func originURI(ctx *event.Context) value.Value {
	uri := append(append(append(ctx.Arena.Spare(), ctx.Origin.Scheme...), "://"...), ctx.Origin.Host...)
	if ctx.Origin.Port != 0 {
		uri = strconv.AppendInt(append(uri, ':'), int64(ctx.Origin.Port), 10)
	}
	for _, segment := range ctx.Origin.Path {
		uri = append(append(uri, '/'), segment...)
	}
	return foreignText(ctx, ctx.Arena.Commit(uri))
}
