// Package compile turns a resolved tree into closures, which are the language's one evaluator.
//
// Each node becomes a closure that returns a value and true, or false while an error, `emit`,
// `drop` or `recur` unwinds; the [Frame] says which. A node that is wanted as a condition or only
// for its effects compiles to a closure that builds no value. Functions cannot call themselves, so
// no closure is ever active twice: variables and scratch live in the closures, and there is no
// stack to manage. What the constructors return therefore belongs to one goroutine, and each
// worker compiles its own from the shared tree.
//
// Values are copied on write: ownership.go says when a container is marked as shared, and when it
// may be changed where it lies. limits.go bounds the time and memory of a run.
package compile

import (
	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/journal"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// Options say how to compile.
type Options struct {
	// Unspecialised keeps to the general form of every construct, for tests to compare with.
	Unspecialised bool
}

// Frame is what a program runs against. The caller sets what the program may read, and can use one
// Frame for many programs and events, one run at a time.
type Frame struct {
	// Context supplies the arena and the limits.
	Context *event.Context
	// Event and Meta are left as a script changed them, even if it fails. Null Meta is an empty record.
	Event, Meta value.Value
	// State borrows nothing, before and after a run. It may start as a frozen constant. A script
	// changes it in place, so it must have no other holder unless that called Share.
	State value.Value
	// Edits, if not nil, notes where State changes.
	Edits *journal.Edits
	// Group and Window are what those keywords read.
	Group, Window value.Value
	// Aggregates are the results of the aggregate calls, by slot.
	Aggregates []value.Value

	signal  signal
	err     *syntax.Error
	emitted Result
	spent   spending
	ropes   [4][]byte
	scratch []byte
}

// signal is why the closures are unwinding.
type signal uint8

const (
	failed signal = iota
	ended         // by `emit` or `drop`
	recurring
)

// Result is how a script ended.
type Result struct {
	Value value.Value
	// Port is "out" unless `emit` named another. A computed name expires with the arena.
	Port    string
	Dropped bool
}

// Script runs a script. Like the other two kinds of program, it returns a [*syntax.Error] if it
// fails, and otherwise a result that may borrow from the arena and the frame. A result that is the
// frame's Event itself is not marked as shared; anything else that two holders could change is.
// The Result is the frame's, until its next run.
type Script func(f *Frame) (*Result, error)

// Expression evaluates an expression.
type Expression func(f *Frame) (value.Value, error)

// Predicate evaluates an expression that must give a boolean.
type Predicate func(f *Frame) (bool, error)

// NewScript compiles a script.
func NewScript(p *tree.Program, options Options) Script {
	body := newCompiler(p, options).whole(p)
	return func(f *Frame) (*Result, error) {
		f.spent = spending{}
		switch v, ok := body(f); {
		case ok:
			f.emitted.Value, f.emitted.Port, f.emitted.Dropped = v, "out", false
			return &f.emitted, nil
		case f.signal == ended:
			return &f.emitted, nil
		default:
			return nil, f.err
		}
	}
}

// NewExpression compiles an expression for its value.
func NewExpression(p *tree.Program, options Options) Expression {
	c := newCompiler(p, options)
	body, key := c.whole(p), c.eventKey(p.Body)
	return func(f *Frame) (value.Value, error) {
		if v := f.field(key); !v.IsNull() && v.Kind() < value.KindArray {
			return v, nil
		}
		f.spent = spending{}
		v, ok := body(f)
		if !ok {
			return value.Null(), f.err
		}
		return v, nil
	}
}

// NewPredicate compiles an expression as a condition.
func NewPredicate(p *tree.Program, options Options) Predicate {
	body := newCompiler(p, options).condition(p.Body, "a condition")
	return func(f *Frame) (bool, error) {
		f.spent = spending{}
		holds, ok := body(f)
		if !ok {
			return false, f.err
		}
		return holds, nil
	}
}

// The closures. ok is false while unwinding.
type (
	eval   func(f *Frame) (v value.Value, ok bool)
	test   func(f *Frame) (holds, ok bool)
	effect func(f *Frame) (ok bool)
)

type compiler struct {
	specialise bool
	amplifies  bool
	limits     codec.Limits
	slots      map[*tree.Variable]*slot
	functions  map[*tree.Function]*function
	function   *function            // the one being compiled, or nil
	moved      map[*tree.Local]bool // reads that hand their value over
	byLastRead []*tree.Variable     // the program's variables
	lastSlots  []*slot              // and their slots
}

// slot holds a variable.
type slot struct {
	value value.Value
	set   bool
	// changed means that the code may change the value where it lies.
	changed bool
}

func newCompiler(p *tree.Program, options Options) *compiler {
	c := &compiler{
		specialise: !options.Unspecialised, amplifies: p.Amplifies, limits: p.Limits,
		slots: map[*tree.Variable]*slot{}, functions: map[*tree.Function]*function{}, moved: map[*tree.Local]bool{},
	}
	c.orderVariables(p.Variables)
	return c
}

func (c *compiler) slot(v *tree.Variable) *slot {
	if c.slots[v] == nil {
		c.slots[v] = &slot{set: v.Bound}
	}
	return c.slots[v]
}

// unbound returns the slots that must be unset before each run.
func (c *compiler) unbound(variables []*tree.Variable) []*slot {
	var slots []*slot
	for _, v := range variables {
		if !v.Bound {
			slots = append(slots, c.slot(v))
		}
	}
	return slots
}

func (c *compiler) whole(p *tree.Program) eval {
	body, locals := c.result(p.Body), c.unbound(p.Variables)
	slots := c.lastSlots
	if len(slots) == 0 {
		return body
	}
	return func(f *Frame) (value.Value, bool) {
		for _, local := range locals {
			local.set = false
		}
		for _, s := range slots {
			s.value = value.Null() // a write to state looks at them, set or not
		}
		return body(f)
	}
}

// result compiles a value that leaves the program.
func (c *compiler) result(e tree.Expr) eval {
	inner, amplifies := c.expr(e), c.amplifies
	if !amplifies && c.fresh(e) || tree.IsRoot(e, syntax.RootEvent) {
		return inner
	}
	return func(f *Frame) (value.Value, bool) {
		v, ok := inner(f)
		if !ok || v.Kind() < value.KindArray || v == f.Event {
			return v, ok
		}
		return f.lend(v), !amplifies || f.bounded(e, v)
	}
}

func (c *compiler) expr(e tree.Expr) eval {
	switch e := e.(type) {
	case *tree.Constant:
		v := e.Value
		return func(*Frame) (value.Value, bool) { return v, true }
	case *tree.Root:
		return root(e.Root)
	case *tree.Local:
		return c.local(e)
	case *tree.Aggregate:
		return func(f *Frame) (value.Value, bool) { return f.Aggregates[e.Slot], true }
	case *tree.Path:
		return c.path(e)
	case *tree.Present:
		return boolean(c.present(e))
	case *tree.Unary:
		return c.unary(e)
	case *tree.Chain:
		return c.chain(e)
	case *tree.Text:
		return c.text(e)
	case *tree.Array:
		return c.array(e.Items)
	case *tree.Record:
		return c.record(e)
	case *tree.Bytes:
		return c.bytes(e)
	case *tree.Native:
		return c.native(e)
	case *tree.Call:
		return c.call(e)
	case *tree.Recur:
		return c.recur(e)
	case *tree.Block:
		return c.block(e, c.expr)
	case *tree.Match:
		return c.match(e, c.expr)
	case *tree.For:
		return c.fold(e)
	case *tree.Merge, *tree.Patch:
		return c.changed(c.change(e, nil))
	case *tree.Let:
		return c.let(e)
	case *tree.Emit:
		return c.emit(e)
	default:
		return func(f *Frame) (value.Value, bool) {
			f.signal, f.emitted = ended, Result{Dropped: true}
			return value.Null(), false
		}
	}
}

func each(list []tree.Expr, compile func(tree.Expr) eval) []eval {
	compiled := make([]eval, len(list))
	for i, e := range list {
		compiled[i] = compile(e)
	}
	return compiled
}

// evaluate fills into with the value of each expression.
func evaluate(f *Frame, exprs []eval, into []value.Value) (ok bool) {
	for i, e := range exprs {
		if into[i], ok = e(f); !ok {
			return false
		}
	}
	return true
}

func boolean(t test) eval {
	return func(f *Frame) (value.Value, bool) {
		holds, ok := t(f)
		return value.Bool(holds), ok
	}
}
