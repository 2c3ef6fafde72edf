package body

import (
	"errors"
	"slices"
	"strconv"

	"temblor/codec/config"
	"temblor/pipeline/syntax"
)

// Locate gives a position to a fault in a definition's settings. The path of a *config.Error is
// followed into the `with` clause for as long as it meets literals.
func Locate(d *syntax.Define, err error) *syntax.Error {
	fault, ok := errors.AsType[*config.Error](err)
	if !ok {
		return syntax.At(d.Name, err)
	}
	var at syntax.Node = d.Name
	var within syntax.Expr
	for depth, step := range fault.Path {
		var key syntax.Node
		if depth == 0 {
			key, within = findSetting(d.With, step)
		} else {
			key, within = findMember(within, step)
		}
		if within == nil {
			break
		}
		if at = within; fault.AtKey && depth == len(fault.Path)-1 {
			at = key
		}
	}
	return &syntax.Error{Span: at.Where(), Message: fault.Summary(), Hint: fault.Hint, Cause: err}
}

func findSetting(settings []syntax.Setting, name string) (key syntax.Node, value syntax.Expr) {
	for _, s := range slices.Backward(settings) {
		if s.Name.Name == name {
			return s.Name, s.Value
		}
	}
	return nil, nil
}

func findMember(container syntax.Expr, step string) (key syntax.Node, value syntax.Expr) {
	switch literal := container.(type) {
	case *syntax.Record:
		for _, field := range slices.Backward(literal.Fields) {
			if name, constant := field.Key.Constant(); constant && name == step {
				return field.Key, field.Value
			}
		}
	case *syntax.Array:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(literal.Items) {
			return literal.Items[i], literal.Items[i]
		}
	}
	return nil, nil
}
