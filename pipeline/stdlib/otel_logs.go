package stdlib

import (
	"temblor/codec/value"
	"temblor/pipeline/event"
)

func severityModule() Module {
	const info, firstError = 9, 17
	levels := numbered(1, `UNSPECIFIED TRACE TRACE2 TRACE3 TRACE4 DEBUG DEBUG2 DEBUG3 DEBUG4 INFO INFO2 INFO3 INFO4
		WARN WARN2 WARN3 WARN4 ERROR ERROR2 ERROR3 ERROR4 FATAL FATAL2 FATAL3 FATAL4`)
	return Module{Doc: "Severities of log records.", Constants: levels, Functions: []Function{
		unary("to_string(severity) -> string", "The name of a severity from 1 to 24.", func(v value.Value) value.Value {
			if !v.IsInteger() || v.Uint() == 0 || v.Uint() >= uint64(len(levels)) {
				return value.String("Unsupported severity code")
			}
			return value.String(levels[v.Uint()].Name)
		}),
		unary("indicates_error(severity: number) -> bool", "Whether it is `ERROR` or worse.",
			func(v value.Value) value.Value { return value.Bool(v.Float() >= firstError) }),
		makeDefault("`INFO`.", info),
	}}.withLowerCase()
}

func traceFlagsModule() Module {
	const sampled = 0x80
	names := []string{"sampled", "unused1", "unused2", "unused3", "unused4", "unused5", "unused6", "unused7"}
	return Module{Doc: "The trace flags of a log record, with Tremor's bit order: 128 is `sampled`.", Functions: []Function{
		native("from_int(flags: integer) -> record", "Each bit by its name, as the text `\" true\"` or `\" false\"`, as in Tremor.",
			func(ctx *event.Context, args []value.Value) (value.Value, error) {
				var flags [8]value.Value
				for i := range flags {
					flags[i] = value.String([...]string{" false", " true"}[args[0].Uint()>>(7-i)&1])
				}
				return recordOf(ctx, names, flags[:]...), nil
			}),
		unary("is_valid(flags) -> bool", "Whether just `sampled` is set.",
			func(v value.Value) value.Value { return value.Bool(v.Float() == sampled) }),
		makeDefault("No flags.", 0),
	}}
}
