package tap

import (
	"errors"
	"slices"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/compile"
	"temblor/pipeline/event"
	"temblor/pipeline/resolve"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// Condition is a compiled `--where`, for one tap.
type Condition struct {
	predicate compile.Predicate
	instance  string
	arena     value.Arena
}

// NewCondition compiles an expression, which `use` statements for the standard library may precede.
func NewCondition(text, instance string, limits codec.Limits) (*Condition, error) {
	loader := resolve.NewLoader("", limits)
	loader.Files, loader.Instance = noFiles{}, instance
	file, scope, err := loader.Parse(syntax.NewSource("--where", []byte(text)), syntax.ScriptFile)
	if err != nil {
		return nil, err
	}
	for i, stmt := range file.Stmts {
		if last, ok := stmt.(*syntax.ExprStmt); ok && i == len(file.Stmts)-1 {
			program, err := scope.Expression(last.Expr, resolve.Options{
				Unreadable: tree.Meta | tree.State | tree.Group | tree.Window | tree.Args,
				Hint:       "a tap sees only `event`; metadata is not built unless the flow reads it",
			})
			if err != nil {
				return nil, err
			}
			return &Condition{predicate: compile.NewPredicate(program, compile.Options{}), instance: instance}, nil
		}
		use, ok := stmt.(*syntax.Use)
		if !ok {
			break
		}
		if slices.ContainsFunc(use.Imports, reachesEnvironment) {
			return nil, syntax.Errorf(use, "a tap may not read the agent's environment").WithHint("use other modules one by one, as in `use std::string`")
		}
		if _, err := scope.Declare(use); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("--where must be one expression, such as `event.level == \"error\"`")
}

// reachesEnvironment is true of `std::env`, where secrets are, and of a module that could hold it.
func reachesEnvironment(imported syntax.Import) bool {
	return len(imported.Path) < 2 || slices.Contains(imported.Path, "env")
}

func (c *Condition) holds(s sample, limits codec.Limits) (bool, error) {
	c.arena.Reset()
	ctx := event.Context{Arena: &c.arena, Limits: limits, IngestNS: s.ingestNS, Origin: s.origin, Instance: c.instance}
	return c.predicate(&compile.Frame{Context: &ctx, Event: s.value})
}

// noFiles keeps a client from reading the agent's files as modules.
type noFiles struct{}

func (noFiles) Has(string) bool                     { return false }
func (noFiles) Real(path string) string             { return path }
func (noFiles) Read(string) (*syntax.Source, error) { return nil, errors.ErrUnsupported }
