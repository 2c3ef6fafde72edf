package resolve

import (
	"slices"
	"strings"

	"temblor/codec/value"
	"temblor/pipeline/resolve/tree"
	"temblor/pipeline/syntax"
)

// A level of nesting in the text can be this many in the tree, with all the precedences between.
const heightPerLevel = 16

func (r *resolver) expr(e syntax.Expr) tree.Expr {
	if e == nil {
		return nil
	}
	r.depth++
	r.reach(e, r.depth)
	resolved := r.groupRead(e)
	if resolved == nil {
		resolved = r.node(e)
	}
	r.depth--
	return resolved
}

// reach bounds the stack that compiling and running need, which grows through calls.
func (r *resolver) reach(at syntax.Node, height int) {
	if r.height = max(r.height, height); height > heightPerLevel*r.scope.loader.nesting() {
		panic(syntax.At(at, r.scope.loader.limits.TooDeep()))
	}
}

func (r *resolver) exprs(list []syntax.Expr) []tree.Expr {
	resolved := make([]tree.Expr, len(list))
	for i, e := range list {
		resolved[i] = r.expr(e)
	}
	return resolved
}

// maybe resolves an expression that is not always evaluated.
func (r *resolver) maybe(e syntax.Expr) tree.Expr {
	r.conditional++
	defer func() { r.conditional-- }()
	return r.expr(e)
}

func (r *resolver) node(e syntax.Expr) tree.Expr {
	switch e := e.(type) {
	case *syntax.Literal:
		return &tree.Constant{Span: e.Span, Value: e.Value}
	case *syntax.String:
		return r.text(e)
	case *syntax.Array:
		return r.fold(&tree.Array{Span: e.Span, Items: r.exprs(e.Items)})
	case *syntax.Record:
		record := &tree.Record{Span: e.Span}
		for _, field := range e.Fields {
			record.Keys, record.Values = append(record.Keys, r.text(field.Key)), append(record.Values, r.expr(field.Value))
		}
		return r.fold(record)
	case *syntax.Bytes:
		bytes := &tree.Bytes{Span: e.Span}
		for _, part := range e.Parts {
			bytes.Parts = append(bytes.Parts, r.bytesPart(part))
		}
		return r.fold(bytes)
	case *syntax.Reserved:
		return r.root(e)
	case *syntax.Variable:
		return r.variable(e)
	case *syntax.Path:
		return r.fold(&tree.Path{Span: e.Span, Base: r.expr(e.Base), Segments: r.segments(e.Segments)})
	case *syntax.Present:
		return r.present(e)
	case *syntax.Unary:
		return r.fold(&tree.Unary{Span: e.Span, Op: e.Op, Operand: r.expr(e.Operand)})
	case *syntax.Chain:
		return r.chain(e)
	case *syntax.Call:
		return r.call(e)
	case *syntax.Recur:
		return r.recur(e)
	case *syntax.Match:
		return r.match(e)
	case *syntax.For:
		return r.forLoop(e)
	case *syntax.Merge:
		return &tree.Merge{Span: e.Span, Target: r.expr(e.Target), With: r.expr(e.With)}
	case *syntax.Patch:
		return r.patch(e)
	case *syntax.Let:
		return r.let(e)
	case *syntax.Emit:
		return r.emit(e)
	default:
		r.refuseInFunction(e, "drop")
		return &tree.Drop{Span: e.Where()}
	}
}

func stringConstant(at syntax.Span, text string) *tree.Constant {
	return &tree.Constant{Span: at, Value: value.Freeze(value.String(text))}
}

func (r *resolver) text(s *syntax.String) tree.Expr {
	if text, ok := s.Constant(); ok {
		return stringConstant(s.Span, text)
	}
	t := &tree.Text{Span: s.Span}
	for _, part := range s.Parts {
		if part.Expr == nil {
			t.Parts = append(t.Parts, stringConstant(s.Span, part.Text))
		} else {
			t.Parts = append(t.Parts, r.expr(part.Expr))
		}
	}
	return r.fold(t)
}

func (r *resolver) bytesPart(p syntax.BytesPart) tree.BytesPart {
	name := strings.Join(p.Type, "_")
	words := strings.FieldsFunc(name, func(c rune) bool { return c == '_' || c == '-' })
	take := func(word string) bool {
		found := len(words) > 0 && words[0] == word
		if found {
			words = words[1:]
		}
		return found
	}
	part := tree.BytesPart{Span: p.Span, Value: r.expr(p.Value), Size: int(p.Size), Binary: take("binary")}
	if !part.Binary {
		part.LittleEndian = !take("big") && take("little")
		part.Signed = !take("unsigned") && take("signed")
		take("integer")
	}
	switch {
	case len(words) > 0:
		panic(syntax.Errorf(p, "there is no type `%s` for a part of a binary", name).
			WithHint("write `binary`, or some of `big` or `little`, `signed` or `unsigned`, and `integer`, as in `little_signed_integer`"))
	case p.Sized && (p.Size == 0 || p.Size > 64):
		panic(syntax.Errorf(p, "the size of a part of a binary must be from 1 to 64"))
	case !p.Sized && !part.Binary:
		part.Size = 8
	}
	return part
}

func (r *resolver) chain(e *syntax.Chain) tree.Expr {
	c := &tree.Chain{Span: e.Span, First: r.expr(e.First)}
	for _, link := range e.Links {
		resolve := r.expr
		if link.Op == syntax.And || link.Op == syntax.Or {
			resolve = r.maybe
		}
		c.Links = append(c.Links, tree.Link{Span: e.To(link.Operand), Op: link.Op, Operand: resolve(link.Operand)})
	}
	return r.fold(c)
}

func (r *resolver) patch(e *syntax.Patch) tree.Expr {
	p := &tree.Patch{Span: e.Span, Target: r.expr(e.Target)}
	for _, edit := range e.Edits {
		resolved := tree.Edit{Span: edit.Span, Verb: edit.Verb}
		if edit.Key != nil {
			resolved.Key = r.text(edit.Key)
		}
		if edit.Verb == syntax.DefaultVerb {
			resolved.Value = r.maybe(edit.Value)
		} else {
			resolved.Value = r.expr(edit.Value)
		}
		p.Edits = append(p.Edits, resolved)
	}
	return p
}

func (r *resolver) refuseInFunction(at syntax.Node, word string) {
	if r.function != nil {
		panic(syntax.Errorf(at, "a function cannot `%s`", word).WithHint("return a value, and let the script decide"))
	}
}

func (r *resolver) emit(e *syntax.Emit) tree.Expr {
	r.refuseInFunction(e, "emit")
	emit := &tree.Emit{Span: e.Span, Value: r.expr(e.Value), Port: stringConstant(e.Span, "out")}
	if e.Value == nil {
		emit.Value = r.root(&syntax.Reserved{Span: e.Span, Root: syntax.RootEvent})
	}
	if e.Port == nil {
		return emit
	}
	emit.Port = r.text(e.Port)
	c, constant := emit.Port.(*tree.Constant)
	switch {
	case !constant:
		r.facts.DynamicPorts = true
	case !slices.ContainsFunc(r.facts.Ports, func(port syntax.Ident) bool { return port.Name == c.Value.Str() }):
		r.facts.Ports = append(r.facts.Ports, syntax.Ident{Span: c.Span, Name: c.Value.Str()})
	}
	return emit
}
