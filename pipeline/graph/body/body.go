// Package body is what the bodies of files, pipelines and flows have in common: they declare
// definitions, and make instances of them with arguments.
//
// A definition that gets no instance is checked all the same, with its default arguments. If it
// lacks some, its arguments are unknown, and so is whatever is computed from them.
//
// Like the resolver, this package reports a fault by panicking with a *syntax.Error, which
// [syntax.Catch] turns into a result.
package body

import (
	"errors"
	"slices"

	"temblor/codec/spell"
	"temblor/codec/value"
	"temblor/pipeline/resolve"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// Constant is a frozen value, unless it depends on arguments that are unknown.
type Constant struct {
	Value   value.Value
	Unknown bool
}

// Options returns the resolver's options for code that has these arguments.
func (args Constant) Options() resolve.Options {
	return resolve.Options{Args: args.Value, ArgsUnknown: args.Unknown}
}

// Body is the statements of a file, or of one instance of a pipeline or flow.
type Body struct {
	Scope *resolve.Scope
	Args  Constant
	// Actions are the statements that are not declarations.
	Actions []syntax.Stmt

	declared []*resolve.Definition
	sites    sites
}

// sites knows the definitions that were declared in a body, and not in a module.
type sites map[*resolve.Definition]*site

type site struct {
	args Constant // of the body
	used bool
}

// Must returns v, or raises err, which has a position.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(syntax.At(syntax.Span{}, err))
	}
	return v
}

// Read parses a file. One that only defines things is taken as a module, whatever its extension.
func Read(loader *resolve.Loader, path string) (*syntax.File, *resolve.Scope, error) {
	file, scope, err := loader.Load(path)
	fault, placed := errors.AsType[*syntax.Error](err)
	if !placed || fault.Span.Source == nil {
		return file, scope, err
	}
	file, scope, asModule := loader.Parse(fault.Span.Source, syntax.ModuleFile)
	if asModule == nil && len(file.Stmts) > 0 {
		return file, scope, nil
	}
	// The reading that got further is the one that the author meant.
	if other, ok := errors.AsType[*syntax.Error](asModule); ok && other.Span.Start > fault.Span.Start && !misplaced(other) {
		return nil, nil, other
	}
	return nil, nil, err
}

// misplaced reports whether a fault is at a statement that no module can hold.
func misplaced(fault *syntax.Error) bool {
	return slices.Contains([]string{"select", "create", "connect", "deploy"}, fault.Span.Excerpt())
}

// OfFile declares the statements of a file.
func OfFile(file *syntax.File, scope *resolve.Scope) *Body {
	b := &Body{Scope: scope, sites: sites{}}
	b.declare(file.Stmts, file.Config)
	return b
}

func (b *Body) declare(stmts []syntax.Stmt, directives []syntax.Setting) {
	for _, stmt := range stmts {
		if !Must(b.Scope.Declare(stmt)) {
			b.Actions = append(b.Actions, stmt)
		} else if d, ok := stmt.(*syntax.Define); ok {
			definition := Must(b.Scope.Lookup(d.Kind, syntax.Name{Base: d.Name.Name}))
			b.declared, b.sites[definition] = append(b.declared, definition), &site{args: b.Args}
		}
	}
	record(b.Scope, b.Args, directives)
}

// Evaluate returns the value of an expression that must be constant.
func Evaluate(scope *resolve.Scope, args Constant, e syntax.Expr) Constant {
	if args.Unknown {
		options := args.Options()
		options.Unreadable, options.Hint = ^tree.Args, "this must be a constant"
		if Must(scope.Expression(e, options)).Reads.Has(tree.Args) {
			return Constant{Unknown: true}
		}
	}
	return Constant{Value: Must(scope.Constant(e, args.Value))}
}

func record(scope *resolve.Scope, args Constant, settings []syntax.Setting) Constant {
	fields, unknown := (*value.Arena)(nil).NewRecord(len(settings)), false
	for _, s := range settings {
		if _, repeated := fields.Get(s.Name.Name); repeated {
			panic(syntax.Errorf(s.Name, "`%s` is set twice", s.Name.Name))
		}
		c := Evaluate(scope, args, s.Value)
		fields.Set(s.Name.Name, c.Value)
		unknown = unknown || c.Unknown
	}
	return Constant{value.Freeze(fields.Value()), unknown}
}

// Instance is a definition with its arguments. A window has those of the body that defines it.
type Instance struct {
	*resolve.Definition
	Args  Constant
	sites sites
}

// Instance looks a definition up, and binds its parameters to a `with` clause.
func (b *Body) Instance(kind syntax.Kind, name syntax.Name, with []syntax.Setting) Instance {
	d := Must(b.Scope.Lookup(kind, name))
	if site := b.sites[d]; site != nil {
		site.used = true
	}
	var parameters []string
	for _, parameter := range d.Args {
		parameters = append(parameters, parameter.Name.Name)
	}
	for _, s := range with {
		if !slices.Contains(parameters, s.Name.Name) {
			hint := spell.Hint(s.Name.Name, parameters)
			if parameters == nil {
				hint = "this `with` sets what follows `args` in the definition, and that has no `args`"
			}
			panic(syntax.Errorf(s.Name, "the %s `%s` has no argument `%s`", kind, name, s.Name.Name).WithHint(hint))
		}
	}
	instance, missing := b.bind(d, record(b.Scope, b.Args, with))
	if missing != nil {
		panic(syntax.Errorf(missing, "the argument `%s` of `%s` is not given, and has no default", missing.Name.Name, name).
			WithHint("add `with " + missing.Name.Name + " = ... end` where the instance is made").From(name))
	}
	return instance
}

// bind fills in default arguments, and returns the first parameter that is left without a value.
func (b *Body) bind(d *resolve.Definition, given Constant) (instance Instance, missing *syntax.Setting) {
	var outer Constant
	if site := b.sites[d]; site != nil {
		outer = site.args
	}
	if d.Kind == syntax.KindWindow {
		return Instance{d, outer, b.sites}, nil
	}
	args, unknown := (*value.Arena)(nil).NewRecord(len(d.Args)), given.Unknown
	for i, parameter := range d.Args {
		if _, repeated := args.Get(parameter.Name.Name); repeated {
			panic(syntax.Errorf(parameter.Name, "two parameters are called `%s`", parameter.Name.Name))
		}
		v, found := given.Value.Get(parameter.Name.Name)
		switch {
		case found:
		case parameter.Value != nil:
			fallback := Evaluate(d.Scope, outer, parameter.Value)
			v, unknown = fallback.Value, unknown || fallback.Unknown
		case missing == nil:
			missing, unknown = &d.Args[i], true
		}
		args.Set(parameter.Name.Name, v)
	}
	return Instance{d, Constant{value.Freeze(args.Value()), unknown}, b.sites}, missing
}

// Spares yields the body's definitions that have had no instance, for checking. The last comes
// first, since checking it may make instances of the others.
func (b *Body) Spares(yield func(Instance) bool) {
	for _, d := range slices.Backward(b.declared) {
		if !b.sites[d].used {
			if instance, _ := b.bind(d, Constant{}); !yield(instance) {
				return
			}
		}
	}
}

// Settings evaluates the definition's `with` clause.
func (i Instance) Settings() Constant { return record(i.Scope, i.Args, i.With) }

// Enter declares the statements of a pipeline or flow.
func (i Instance) Enter() *Body {
	b := &Body{Scope: i.Scope.Child(), Args: i.Args, sites: i.sites}
	b.declare(i.Body, i.Config)
	return b
}
