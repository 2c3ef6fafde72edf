package agent

import (
	"slices"
	"strings"

	"temblor/codec/config"
	"temblor/egress/exit"
	filesink "temblor/egress/file"
	filesource "temblor/ingest/file"
	"temblor/ingest/metronome"
	"temblor/pipeline/connector"
)

// Types returns every connector type, sorted by name.
func Types() []connector.Type {
	types := slices.Concat(listenerTypes(), clientTypes(), storeTypes(), hostTypes(), backendTypes(), brokerTypes(), sessionTypes(), []connector.Type{
		exit.Type(),
		fileType(),
		metronome.Type(),
		stdioType(),
	})
	slices.SortFunc(types, func(a, b connector.Type) int { return strings.Compare(a.Name, b.Name) })
	return types
}

func typeNamed(name string) (connector.Type, bool) {
	for _, t := range Types() {
		if t.Name == name {
			return t, true
		}
	}
	return connector.Type{}, false
}

func typeNames() (names []string) {
	for _, t := range Types() {
		names = append(names, t.Name)
	}
	return names
}

func stdioType() connector.Type {
	return connector.Define(connector.Type{
		Name: "stdio",
		Doc:  "Reads standard input. Writes what reaches its ports `in` and `stdout` to standard output, and `stderr` to standard error.",
	}, struct{}{}, func(_ struct{}, env *connector.Env) (*connector.Connector, error) {
		c := new(connector.Connector)
		filesink.Stdio(env, c)
		if env.Reads {
			filesource.Stdin(env, c)
		}
		return c, nil
	})
}

type fileConfig struct {
	Path      string      `config:"path,required" doc:"The file. One that is read is decompressed if its name ends in .xz."`
	Mode      string      `config:"mode,required" doc:"One of read, append, truncate, write (the same as truncate) and overwrite (in place)."`
	ChunkSize config.Size `config:"chunk_size" doc:"The most to read at once."`
}

func fileType() connector.Type {
	return connector.Define(connector.Type{
		Name: "file",
		Doc:  "Reads a file once, to its end, with `$file.path` as metadata; or writes one. To follow a file, use `tail`.",
	}, fileConfig{ChunkSize: connector.ReadSize}, func(f fileConfig, env *connector.Env) (*connector.Connector, error) {
		if err := config.OneOf("mode", f.Mode, "read", "write", "append", "truncate", "overwrite"); err != nil {
			return nil, config.Under(err, "mode")
		}
		if f.ChunkSize < 1 {
			return nil, config.Invalid("chunk_size", "it must be 1 or more")
		}
		c := new(connector.Connector)
		if f.Mode == "read" {
			filesource.Source(f.Path, min(int(f.ChunkSize), env.Limits.Event), c)
		} else {
			filesink.Sink(f.Path, f.Mode, env, c)
		}
		return c, nil
	})
}
