package resolve

import (
	"math"
	"slices"
	"strings"

	"temblor/codec/spell"
	"temblor/codec/value"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/stdlib"
	"temblor/pipeline/syntax"
)

// Scope holds the names that a file, flow, pipeline or script declares. It also sees those that
// its parent had when it was made.
type Scope struct {
	loader  *Loader
	origin  *origin
	parent  *Scope
	horizon int // how many of the parent's entries it sees
	entries map[key]entry
	// defined means that it lies within a definition, and sealed that it cannot see its parent's modules.
	defined, sealed bool
	library         string // the path, if this is a module of the standard library
}

// Definition is a `define` statement, with the names that it can see. Scope does not hold the
// definition itself, nor anything declared after it, so definitions cannot form a cycle.
// Declare the body of a pipeline or flow in a new Scope.Child() for each instance.
type Definition struct {
	*syntax.Define
	Scope *Scope
}

// A namespace is named as errors name it. Each kind of definition has its own.
type namespace string

const (
	modules   namespace = "module"
	constants namespace = "constant"
	functions namespace = "function"
)

type key struct {
	space namespace
	name  string
}

type entry struct {
	order      int
	at         syntax.Span
	module     *Scope
	constant   value.Value
	function   *tree.Function
	native     *stdlib.Function
	nativeName string
	definition *Definition
}

// Loader returns the loader that the scope came from.
func (s *Scope) Loader() *Loader { return s.loader }

// Child returns an empty scope within s.
func (s *Scope) Child() *Scope {
	return &Scope{loader: s.loader, origin: s.origin, parent: s, horizon: len(s.entries), defined: s.defined}
}

// Declare takes a *Use, *Const, *Function or *Define, and reports false for any other statement.
// It stores a definition without looking inside it.
func (s *Scope) Declare(stmt syntax.Stmt) (declared bool, err error) {
	defer syntax.Catch(&err)
	return s.declare(stmt), nil
}

// Lookup finds a definition, here or in a module.
func (s *Scope) Lookup(kind syntax.Kind, name syntax.Name) (d *Definition, err error) {
	defer syntax.Catch(&err)
	return s.mustFind(namespace(kind.String()), name).definition, nil
}

func (s *Scope) declare(stmt syntax.Stmt) bool {
	switch stmt := stmt.(type) {
	case *syntax.Use:
		for _, imported := range stmt.Imports {
			s.put(key{modules, imported.Alias}, entry{module: s.loader.module(imported, s.origin)})
		}
	case *syntax.Const:
		s.define(constants, stmt.Name, stmt, entry{constant: s.evaluate(stmt.Value, Options{Unreadable: tree.Args})})
	case *syntax.Function:
		s.define(functions, stmt.Name, stmt, s.function(stmt))
	case *syntax.Define:
		within := s.Child()
		within.defined = true
		s.define(namespace(stmt.Kind.String()), stmt.Name, stmt, entry{definition: &Definition{stmt, within}})
	default:
		return false
	}
	return true
}

func (s *Scope) define(space namespace, name syntax.Ident, stmt syntax.Stmt, e entry) {
	if first, found := s.entries[key{space, name.Name}]; found {
		panic(syntax.Errorf(stmt, "the %s `%s` is defined twice", space, name.Name).
			WithHint("the first is at " + first.at.Position()))
	}
	e.at = name.Span
	s.put(key{space, name.Name}, e)
}

func (s *Scope) put(k key, e entry) {
	if s.entries == nil {
		s.entries = map[key]entry{}
	}
	e.order = len(s.entries)
	if replaced, found := s.entries[k]; found {
		e.order = replaced.order
	}
	s.entries[k] = e
}

func (s *Scope) find(k key) (entry, bool) {
	for horizon := math.MaxInt; s != nil; s, horizon = s.parent, s.horizon {
		if e, found := s.entries[k]; found && e.order < horizon {
			return e, true
		}
		if s.sealed && k.space == modules {
			break
		}
	}
	return entry{}, false
}

// names lists what find can find in a namespace, for suggestions.
func (s *Scope) names(space namespace) []string {
	var names []string
	for horizon := math.MaxInt; s != nil; s, horizon = s.parent, s.horizon {
		for k, e := range s.entries {
			if k.space == space && e.order < horizon {
				names = append(names, k.name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// submodule returns what name means within s, or nil. At the start of a path, a name that nothing
// else has may be a module of `std`, or the top of the standard library.
func (s *Scope) submodule(name string, first bool) *Scope {
	if e, found := s.find(key{modules, name}); found {
		return e.module
	}
	if !first {
		return s.loader.builtin(s.library + "::" + name)
	}
	if m := s.loader.builtin("std::" + name); m != nil {
		return m
	}
	return s.loader.builtin(name)
}

func (s *Scope) mustFind(space namespace, name syntax.Name) entry {
	home := s
	for i, part := range name.Module {
		next := home.submodule(part, i == 0)
		if next == nil {
			panic(syntax.Errorf(name, "there is no %s `%s`, as `%s` is not a module here", space, name, strings.Join(name.Module[:i+1], "::")).
				WithHint(home.moduleHint(part)))
		}
		home = next
	}
	e, found := home.find(key{space, name.Base})
	if !found {
		panic(home.missing(space, name))
	}
	return e
}

func (s *Scope) moduleHint(name string) string {
	candidates := s.names(modules)
	if slices.Contains(candidates, name) {
		return "a section of a script does not see the modules around it, so repeat the `use` inside"
	}
	for _, path := range stdlib.Paths() {
		if strings.HasSuffix(path, "::"+name) {
			return "write `use " + path + ";` first"
		}
		candidates = append(candidates, path[strings.LastIndex(path, ":")+1:])
	}
	if closest := spell.Closest(name, candidates); closest != "" {
		return "did you mean `" + closest + "`?"
	}
	return "import it with `use` first"
}

// missing explains a name that s lacks.
func (s *Scope) missing(space namespace, name syntax.Name) *syntax.Error {
	for kind := syntax.KindWindow; kind <= syntax.KindFlow && space != constants && space != functions; kind++ {
		if _, found := s.find(key{namespace(kind.String()), name.Base}); found {
			hint := "write `create " + kind.String() + "`"
			switch kind {
			case syntax.KindWindow:
				hint = "write `select ... from in[" + name.String() + "]`"
			case syntax.KindFlow:
				hint = "write `deploy flow`"
			default:
			}
			return syntax.Errorf(name, "`%s` is defined as `%s`, not as `%s`", name, kind, space).WithHint(hint)
		}
	}
	hint := spell.Hint(name.Base, s.names(space))
	if hint == "" && name.Module == nil {
		hint = "define it before this point"
	}
	return syntax.Errorf(name, "there is no %s `%s`", space, name).WithHint(hint)
}
