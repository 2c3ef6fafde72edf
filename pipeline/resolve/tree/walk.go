package tree

import (
	"slices"

	"temblor/pipeline/syntax"
)

// Children returns the expressions and patterns directly below one. It does not enter functions.
func Children(n syntax.Node) []syntax.Node {
	var below nodes
	switch n := n.(type) {
	case *Present:
		return Children(&n.Path)
	case *Path:
		below.add(n.Base)
		for _, s := range n.Segments {
			below.add(s.Index, s.Until)
		}
	case *Unary:
		below.add(n.Operand)
	case *Chain:
		below.add(n.First)
		for _, link := range n.Links {
			below.add(link.Operand)
		}
	case *Text:
		below.add(n.Parts...)
	case *Array:
		below.add(n.Items...)
	case *Record:
		below.add(slices.Concat(n.Keys, n.Values)...)
	case *Bytes:
		for _, part := range n.Parts {
			below.add(part.Value)
		}
	case *Native:
		below.add(n.Args...)
	case *Call:
		below.add(n.Args...)
	case *Recur:
		below.add(n.Args...)
	case *Block:
		below.add(n.Exprs...)
	case *Match:
		below.add(n.Target)
		below.addArms(n.Arms)
	case *For:
		below.add(n.Target, n.Initial)
		below.addArms(n.Arms)
	case *Merge:
		below.add(n.Target, n.With)
	case *Patch:
		below.add(n.Target)
		for _, edit := range n.Edits {
			below.add(edit.Key, edit.Value)
		}
	case *Let:
		below.add(n.Target, n.Value)
	case *Emit:
		below.add(n.Value, n.Port)
	case *ValuePattern:
		below.add(n.Value)
	case *BindPattern:
		below.add(n.Pattern)
	case *RecordPattern:
		for _, test := range n.Tests {
			below.add(test.Pattern, test.Operand)
		}
	case *ArrayPattern:
		below.addPatterns(n.Items)
	case *TuplePattern:
		below.addPatterns(n.Items)
	case *ArgumentsPattern:
		below.add(n.Subjects...)
		below.addPatterns(n.Items)
	}
	return below
}

// Contains reports whether n, or anything below it, passes the test. n may be nil.
func Contains(n syntax.Node, test func(syntax.Node) bool) bool {
	return n != nil && (test(n) || slices.ContainsFunc(Children(n), func(child syntax.Node) bool { return Contains(child, test) }))
}

type nodes []syntax.Node

func (list *nodes) add(exprs ...Expr) {
	for _, e := range exprs {
		if e != nil {
			*list = append(*list, e)
		}
	}
}

func (list *nodes) addPatterns(patterns []Pattern) {
	for _, p := range patterns {
		list.add(p)
	}
}

func (list *nodes) addArms(arms []Arm) {
	for _, arm := range arms {
		list.add(arm.Pattern, arm.Guard, arm.Body)
	}
}
