package syntax

import "strings"

func (p *parser) endpoint() Endpoint {
	e := Endpoint{Node: p.ident()}
	if p.accept("/") {
		e.Port = p.ident()
	}
	e.Span = p.since(e.Node)
	return e
}

func (p *parser) flowEndpoint() Endpoint {
	start := p.peek()
	if !p.accept("/") {
		panic(p.unexpected("`/`").WithHint("write `/connector/NAME` or `/pipeline/NAME`, then `/PORT` if need be"))
	}
	kind := KindPipeline
	if p.expect("connector", "pipeline").text == "connector" {
		kind = KindConnector
	}
	p.expect("/")
	e := p.endpoint()
	e.Kind, e.Span = kind, p.since(start)
	return e
}

func (p *parser) connect() *Connect {
	start := p.next()
	from := p.flowEndpoint()
	p.expect("to")
	c := &Connect{From: from, To: p.flowEndpoint()}
	if c.From.Kind == KindConnector && c.To.Kind == KindConnector {
		panic(Errorf(c.To, "a connector cannot be connected to a connector").
			WithHint("put a pipeline between them, such as `pipelines::passthrough` from `use tremor::pipelines`"))
	}
	if p.accept("where") {
		c.Filter = p.expression()
	}
	if p.accept("by") {
		c.Key = p.expression()
	}
	c.With = p.withEnd()
	c.Span = p.since(start)
	return c
}

func (p *parser) selectStatement() *Select {
	start := p.next()
	if p.sees("*") {
		panic(p.unexpected("an expression").WithHint("write `select event` for the whole event"))
	}
	s := &Select{Target: p.expression()}
	p.expect("from")
	s.From = p.endpoint()
	if p.accept("[") {
		if p.sees("]") {
			panic(p.unexpected("a window's name"))
		}
		s.Windows = commaList(p, "]", p.name)
	}
	if p.accept("where") {
		s.Filter = p.expression()
	}
	if p.accept("group") {
		p.expect("by")
		s.GroupBy = p.grouping()
	}
	clauses := []string{"where", "group", "into", "having"}
	misplaced := func() *Error {
		return Errorf(p.peek(), "`%s` is out of place", p.peek().text).WithHint("the order is `select`, `from`, `" + strings.Join(clauses, "`, `") + "`")
	}
	if !p.sees("into") && p.sees(clauses...) {
		panic(misplaced())
	}
	p.expect("into")
	s.Into = p.endpoint()
	if p.accept("having") {
		s.Having = p.expression()
	}
	if p.sees(clauses...) {
		panic(misplaced())
	}
	s.Span = p.since(start)
	return s
}

func (p *parser) grouping() *Grouping {
	p.nest()
	defer p.unnest()
	start, g := p.peek(), &Grouping{}
	switch {
	case p.accept("set"):
		if p.expect("("); p.sees(")") {
			panic(p.unexpected("an expression"))
		}
		g.Set = commaList(p, ")", p.grouping)
	case p.accept("each"):
		p.expect("(")
		g.Each, g.Expr = true, p.expression()
		p.expect(")")
	default:
		g.Expr = p.expression()
	}
	g.Span = p.since(start)
	return g
}
