package syntax

// expression reads an expression that changes nothing.
func (p *parser) expression() Expr {
	p.nest()
	defer p.unnest()
	return p.chain(1)
}

func (p *parser) operator() (Op, int) {
	t := p.peek()
	if t.kind != keyword && t.kind != symbol {
		return "", 0
	}
	return Op(t.text), precedence[Op(t.text)]
}

// chain reads operands joined by operators of at least the given precedence.
func (p *parser) chain(loosest int) Expr {
	start := p.peek()
	left := p.unary()
	for {
		op, level := p.operator()
		if level < loosest {
			return left
		}
		c := &Chain{First: left}
		for next := level; next == level; op, next = p.operator() {
			p.next()
			c.Links = append(c.Links, Link{op, p.chain(level + 1)})
		}
		c.Span = p.since(start)
		left = c
	}
}

func (p *parser) unary() Expr {
	start := p.peek()
	switch {
	case p.sees("+", "-", "not", "!"):
		p.nest()
		defer p.unnest()
		return &Unary{Op: Op(p.next().text), Operand: p.unary(), Span: p.since(start)}
	case p.sees("present", "absent"):
		return &Present{Absent: p.next().text == "absent", Path: p.path(), Span: p.since(start)}
	default:
		return p.postfix()
	}
}

// path reads what `let`, `present` and `absent` take.
func (p *parser) path() Expr {
	if p.peek().kind == keyword && !p.sees("event", "state", "args", "group", "window") {
		p.ident() // to explain that it is a keyword
	}
	switch e := p.postfix(); e.(type) {
	case *Path, *Reserved, *Variable:
		return e
	default:
		panic(Errorf(e, "expected a path").WithHint("paths look like `name`, `event.field`, `state[key]` or `$field`"))
	}
}

func (p *parser) postfix() Expr {
	start := p.peek()
	path := &Path{Base: p.primary()}
	// In `select $ from in`, only the space tells the keyword from a field.
	if t := p.peek(); start.is("$") && (t.kind == identifier || t.kind == keyword && t.Start == start.End) {
		path.Segments = append(path.Segments, p.fieldSegment())
	}
	for p.sees(".", "[") {
		if p.next().text == "." {
			path.Segments = append(path.Segments, p.fieldSegment())
			continue
		}
		first := p.peek()
		segment := Segment{Index: p.expression()}
		if p.accept(":") {
			segment.Until = p.expression()
		}
		segment.Span = p.since(first)
		p.expect("]")
		path.Segments = append(path.Segments, segment)
	}
	if path.Segments == nil {
		return path.Base
	}
	path.Span = p.since(start)
	return path
}

// fieldSegment takes a keyword for a name if it touches the `.` or `$` before it.
func (p *parser) fieldSegment() Segment {
	if t := p.peek(); t.kind == keyword && t.Start == p.tokens[p.at-1].End && t.text != configDirective {
		return Segment{Span: p.next().Span, Key: t.text}
	}
	name := p.ident()
	return Segment{Span: name.Span, Key: name.Name}
}

func (p *parser) primary() Expr {
	t := p.peek()
	switch t.kind {
	case literal:
		return &Literal{p.next().Span, t.value}
	case stringOpen:
		return p.stringLiteral()
	case identifier:
		name := p.name()
		if p.accept("(") {
			return &Call{Function: name, Args: commaList(p, ")", p.expression), Span: p.since(t)}
		}
		return &Variable{name}
	default:
	}
	for root := RootEvent; root <= RootWindow; root++ {
		if p.accept(root.String()) {
			return &Reserved{t.Span, root}
		}
	}
	switch {
	case p.accept("("):
		e := p.expression()
		p.expect(")")
		return e
	case p.accept("["):
		return &Array{Items: commaList(p, "]", p.expression), Span: p.since(t)}
	case p.accept("{"):
		return &Record{Fields: commaList(p, "}", p.field), Span: p.since(t)}
	case p.accept("<<"):
		return &Bytes{Parts: commaList(p, ">>", p.bytesPart), Span: p.since(t)}
	case p.accept("recur"):
		p.expect("(")
		return &Recur{Args: commaList(p, ")", p.expression), Span: p.since(t)}
	case t.is("match"):
		return p.match(false)
	case t.is("for"):
		return p.forLoop(false)
	case t.is("patch"):
		return p.patch()
	case t.is("merge"):
		m := &Merge{Target: p.target(), With: p.expression()}
		m.Span = t.To(p.expect("end"))
		return m
	case p.sees("let", "emit", "drop"):
		panic(Errorf(t, "`%s` cannot be used inside an expression", t.text).
			WithHint("it must be a statement of a script, or of a `match` or `for` that is one"))
	default:
		panic(p.unexpected("an expression"))
	}
}

func (p *parser) stringLiteral() *String {
	start := p.peek()
	if start.kind != stringOpen {
		err := p.unexpected("a string")
		if start.kind == identifier || start.kind == literal {
			err.Hint = "write `\"" + start.Excerpt() + "\"`, or `\"#{" + start.Excerpt() + "}\"` for its value"
		}
		panic(err)
	}
	p.next()
	s := &String{}
	for {
		switch t := p.peek(); t.kind {
		case stringClose:
			s.Span = start.To(p.next())
			return s
		case stringText:
			s.Parts = append(s.Parts, StringPart{Text: p.next().text})
		case interpolationOpen:
			s.Parts = append(s.Parts, StringPart{Expr: p.interpolation()})
		default:
			panic(p.unexpected("the end of the string"))
		}
	}
}

func (p *parser) interpolation() Expr {
	open := p.next()
	// What follows an unclosed `#{` is not meant as code, so its slips would only mislead.
	if p.fault != nil && p.fault.Span == open.Span {
		panic(p.fault)
	}
	e := p.expression()
	if p.peek().kind != interpolationClose {
		panic(p.unexpected("`}`"))
	}
	p.next()
	return e
}

func (p *parser) field() Field {
	key := p.stringLiteral()
	if !p.accept(":") {
		panic(p.unexpected("`:`").WithHint("a field is written `\"key\": value`"))
	}
	return Field{key, p.expression()}
}

func (p *parser) bytesPart() BytesPart {
	p.nest()
	defer p.unnest()
	start := p.peek()
	part := BytesPart{Value: p.unary()}
	if part.Sized = p.accept(":"); part.Sized {
		if t := p.peek(); t.kind != literal || !t.value.IsInteger() {
			panic(p.unexpected("a size"))
		}
		part.Size = p.next().value.Uint()
	}
	for more := p.accept("/"); more; more = p.accept("-") {
		part.Type = append(part.Type, p.ident().Name)
	}
	part.Span = p.since(start)
	return part
}
