// Package stdlib is the standard library, one file a module. The reference in docs is generated
// from the same definitions.
package stdlib

import (
	"maps"
	"slices"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

// Call runs a function. args is the caller's scratch, valid only during the call, and has a length
// that the function's signature allows. A function never changes its arguments; its result comes
// from ctx.Arena, which may be nil, and may borrow from them. The caller adds the function's name
// and position to an error.
type Call func(ctx *event.Context, args []value.Value) (value.Value, error)

// Function is one native function.
type Function struct {
	Name   string
	Doc    string
	Params []string
	// Variadic allows any number of arguments after Params.
	Variadic bool
	// Impure means that the result depends on more than the arguments, so it is never folded.
	Impure bool
	// Stateful means that a call site remembers its earlier calls, so its pipeline has one owner.
	Stateful bool
	// Whole means that the function reads all of a container that it is given.
	Whole bool
	Call  Call
	// Prepare, if set, is used instead of Call. It makes the Call of one call site in one worker,
	// which may keep scratch. constants[i] is nil unless argument i is known when compiling.
	Prepare func(constants []*value.Value) (Call, error)

	signature string // with types, for the reference
}

// Constant is one named, frozen value.
type Constant struct {
	Name  string
	Doc   string
	Value value.Value
}

// Module is one importable module.
type Module struct {
	// Path is the name after `use`, such as "std::time::nanos".
	Path      string
	Doc       string
	Functions []Function
	Constants []Constant
	// Source is more of the module, written in the language, such as packaged connectors.
	Source string
}

// Lookup builds the module with the given path. A module such as "std", which only groups others,
// exists too: the modules below a module are reached through it, as in `std::string::len`.
func Lookup(path string) (*Module, bool) {
	build, found := modules[path]
	if !found {
		return nil, false
	}
	m := build()
	m.Path = path
	return &m, true
}

// Paths returns the path of every module, sorted.
func Paths() []string { return slices.Sorted(maps.Keys(modules)) }
