package compile

import (
	"temblor/codec/value"
	"temblor/pipeline/extract"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// pattern compiles a pattern. If result is not nil, a match leaves its result there; otherwise none is built.
func (c *compiler) pattern(p tree.Pattern, result *value.Value) matcher {
	switch p := p.(type) {
	case *tree.ValuePattern:
		return c.valuePattern(p, result)
	case *tree.ExtractPattern:
		return c.extractPattern(p, result)
	case *tree.BindPattern:
		return c.bindPattern(p, result)
	case *tree.RecordPattern:
		return c.recordPattern(p, result)
	case *tree.ArrayPattern:
		return c.arrayPattern(p, result)
	case *tree.TuplePattern:
		return c.tuplePattern(p, result)
	case *tree.ArgumentsPattern:
		return c.argumentsPattern(p)
	default:
		return func(_ *Frame, v value.Value) (bool, bool) {
			if result != nil {
				*result = v
			}
			return true, true
		}
	}
}

// part compiles a pattern within another, and returns where its result is, if the outer one needs it.
func (c *compiler) part(p tree.Pattern, outer *value.Value) (matcher, *value.Value) {
	if outer == nil {
		return c.pattern(p, nil), nil
	}
	result := new(value.Value)
	return c.pattern(p, result), result
}

func (c *compiler) valuePattern(p *tree.ValuePattern, result *value.Value) matcher {
	if result == nil {
		return c.comparison(p, syntax.Equal, p.Value)
	}
	compute := c.expr(p.Value)
	return func(f *Frame, v value.Value) (holds, ok bool) {
		if *result, ok = compute(f); !ok {
			return false, false
		}
		return f.equal(p, v, *result, 0)
	}
}

func (c *compiler) extractPattern(p *tree.ExtractPattern, result *value.Value) matcher {
	extractor, err := extract.Compile(p.Name, p.Text, extract.Options{Limits: c.limits, Unspecialised: !c.specialise})
	if err != nil {
		return func(f *Frame, _ value.Value) (bool, bool) { return false, f.fail(syntax.At(p, err)) }
	}
	return func(f *Frame, v value.Value) (bool, bool) {
		extracted, holds := extractor.Extract(f.Context, v, result != nil)
		if holds && result != nil {
			*result = extracted
		}
		return holds, true
	}
}

func (c *compiler) bindPattern(p *tree.BindPattern, result *value.Value) matcher {
	s, eager := c.slot(p.Variable), !c.specialise
	inner := c.pattern(p.Pattern, &s.value)
	return func(f *Frame, v value.Value) (bool, bool) {
		holds, ok := inner(f, v)
		if holds && ok {
			if f.lend(s.value); eager {
				s.value.Share()
			}
			if result != nil {
				*result = s.value
			}
		}
		return holds, ok
	}
}

type fieldTest struct {
	key     value.Key
	matches matcher // nil if the key must be absent
	result  *value.Value
}

func (c *compiler) recordPattern(p *tree.RecordPattern, result *value.Value) matcher {
	tests := make([]fieldTest, len(p.Tests))
	for i := range p.Tests {
		t := &p.Tests[i]
		switch tests[i].key = value.NewKey(t.Key); {
		case t.Pattern != nil:
			tests[i].matches, tests[i].result = c.part(t.Pattern, result)
		case t.Operand != nil:
			tests[i].matches = c.comparison(t, t.Op, t.Operand)
		}
	}
	return func(f *Frame, v value.Value) (bool, bool) {
		record := v.Record()
		if record == nil {
			return false, true
		}
		for i := range tests {
			t := &tests[i]
			field, found := record.Find(&t.key)
			if found != (t.matches != nil) {
				return false, true
			}
			if found {
				if holds, ok := t.matches(f, field); !holds || !ok {
					return false, ok
				}
			}
		}
		if result != nil {
			results := f.Context.Arena.NewRecord(len(tests))
			for i := range tests {
				if t := &tests[i]; t.result != nil {
					results.Put(&t.key, *t.result)
				}
			}
			*result = results.Value()
		}
		return true, true
	}
}

func (c *compiler) parts(patterns []tree.Pattern, outer *value.Value) ([]matcher, []*value.Value) {
	matchers, results := make([]matcher, len(patterns)), make([]*value.Value, len(patterns))
	for i, p := range patterns {
		matchers[i], results[i] = c.part(p, outer)
	}
	return matchers, results
}

func (c *compiler) arrayPattern(p *tree.ArrayPattern, result *value.Value) matcher {
	matchers, results := c.parts(p.Items, result)
	for i, item := range p.Items {
		if _, ignored := item.(*tree.AnyPattern); ignored {
			results[i] = nil
		}
	}
	return func(f *Frame, v value.Value) (bool, bool) {
		if v.Kind() != value.KindArray {
			return false, true
		}
		arena, items := f.Context.Arena, v.Array().Items()
		var pairs *value.Array
		if result != nil {
			pairs = arena.NewArray(len(matchers))
			*result = pairs.Value()
		}
		for i, matches := range matchers {
			found := false
			for index := 0; index < len(items) && (!found || results[i] != nil); index++ {
				holds, ok := matches(f, items[index])
				if !ok || !f.work(p, 1) {
					return false, false
				}
				if found = found || holds; holds && results[i] != nil {
					pairs.Append(arena.ArrayOf(value.Int(int64(index)), *results[i]))
				}
			}
			if !found {
				return false, true
			}
		}
		return true, result == nil || f.affords(p, 0)
	}
}

func (c *compiler) tuplePattern(p *tree.TuplePattern, result *value.Value) matcher {
	matchers, results := c.parts(p.Items, result)
	return func(f *Frame, v value.Value) (bool, bool) {
		if v.Kind() != value.KindArray {
			return false, true
		}
		items := v.Array().Items()
		if len(items) < len(matchers) || len(items) > len(matchers) && !p.Open {
			return false, true
		}
		for i, matches := range matchers {
			if holds, ok := matches(f, items[i]); !holds || !ok {
				return false, ok
			}
		}
		if result != nil {
			array := f.Context.Arena.NewArray(len(results))
			for _, r := range results {
				array.Append(*r)
			}
			*result = array.Value()
		}
		return true, true
	}
}

func (c *compiler) argumentsPattern(p *tree.ArgumentsPattern) matcher {
	subjects := each(p.Subjects, c.expr)
	matchers, _ := c.parts(p.Items, nil)
	return func(f *Frame, _ value.Value) (bool, bool) {
		for i, matches := range matchers {
			v, _ := subjects[i](f) // a parameter is always set
			if holds, ok := matches(f, v); !holds || !ok {
				return false, ok
			}
		}
		return true, true
	}
}
