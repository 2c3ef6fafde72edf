package stdlib

import (
	"os"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func envModule() Module {
	return Module{
		Doc: "The agent's environment variables, for use in constants and settings. An empty variable counts as unset. " +
			"For a password or token write `{\"env\": NAME}` in the setting instead, so that it never becomes a value that a script could show.",
		Functions: []Function{
			native("get(name: string, default)", "The variable's text, or `default` if it is not set.",
				func(ctx *event.Context, args []value.Value) (value.Value, error) {
					if text := os.Getenv(args[0].Str()); text != "" {
						return foreignText(ctx, text), nil
					}
					return args[1].Share(), nil
				}),
			unary("is_set(name: string) -> bool", "Whether the variable is set.",
				func(name value.Value) value.Value { return value.Bool(os.Getenv(name.Str()) != "") }),
		},
	}
}
