package syntax

// action reads an expression that may assign, emit or drop.
func (p *parser) action() Expr {
	p.nest()
	defer p.unnest()
	switch t := p.peek(); {
	case t.is("match"):
		return p.match(true)
	case t.is("for"):
		return p.forLoop(true)
	case p.accept("let"):
		target := p.path()
		p.expect("=")
		return &Let{Target: target, Value: p.action(), Span: p.since(t)}
	case p.accept("drop"):
		return &Drop{t.Span}
	case p.accept("emit"):
		e := &Emit{}
		if p.peek().kind != endOfFile && !p.sees("=>", ";", "end", "case", "default", "into", "script") {
			e.Value = p.expression()
		}
		if p.accept("=>") {
			e.Port = p.stringLiteral()
		}
		e.Span = p.since(t)
		return e
	default:
		return p.chain(1)
	}
}

// target reads `KEYWORD EXPRESSION of`.
func (p *parser) target() Expr {
	p.next()
	e := p.expression()
	p.expect("of")
	return e
}

func (p *parser) match(acts bool) *Match {
	start := p.peek()
	return &Match{Target: p.target(), Arms: p.arms(acts, p.pattern), Span: p.since(start)}
}

// arms reads one or more arms and the `end` after them.
func (p *parser) arms(acts bool, pattern func() Pattern) []Arm {
	var arms []Arm
	for len(arms) == 0 || !p.accept("end") {
		start := p.expect("case", "default")
		arm := Arm{Pattern: &AnyPattern{start.Span}}
		if start.text == "case" {
			arm.Pattern = pattern()
		}
		arm.Guard, arm.Body = p.guardedBlock(acts, "case", "default", "end")
		arm.Span = p.since(start)
		arms = append(arms, arm)
	}
	return arms
}

// guardedBlock reads `when GUARD => BODY`.
func (p *parser) guardedBlock(acts bool, closers ...string) (guard Expr, body []Expr) {
	if p.accept("when") {
		guard = p.expression()
	}
	p.expect("=>")
	if acts {
		return guard, sequence(p, semicolon, closers, p.action)
	}
	return guard, sequence(p, []string{",", ";"}, closers, p.expression)
}

func (p *parser) forLoop(acts bool) *For {
	start := p.peek()
	f := &For{Target: p.target()}
	for f.Arms == nil || p.sees("case") {
		first := p.expect("case")
		if !p.accept("(") {
			panic(p.unexpected("`(`").WithHint("the cases of `for` look like `case (key, value) =>`"))
		}
		arm := ForArm{Key: p.loopVariable(",")}
		arm.Value = p.loopVariable(")")
		arm.Guard, arm.Body = p.guardedBlock(acts, "case", "into", "end")
		arm.Span = p.since(first)
		f.Arms = append(f.Arms, arm)
	}
	if p.accept("into") {
		if f.Initial = p.expression(); p.accept("use") {
			op, level := p.operator()
			if level == 0 || op.Compares() {
				panic(p.unexpected("an operator to fold with").WithHint("choose from + - * / % & ^ << >> >>> and or xor"))
			}
			p.next()
			f.Fold = op
		}
	}
	f.Span = start.To(p.expect("end"))
	return f
}

func (p *parser) loopVariable(closer string) Ident {
	name := Ident{p.peek().Span, "_"}
	if !p.accept("_") {
		name = p.ident()
	}
	p.expect(closer)
	return name
}

func (p *parser) patch() *Patch {
	start := p.peek()
	patch := &Patch{Target: p.target(), Edits: sequence(p, semicolon, []string{"end"}, p.edit)}
	patch.Span = start.To(p.next())
	return patch
}

func (p *parser) edit() Edit {
	start := p.expect("insert", "upsert", "update", "erase", "move", "copy", "merge", "default")
	e := Edit{Verb: Verb(start.text)}
	if whole := (e.Verb == MergeVerb || e.Verb == DefaultVerb) && p.sees("=>"); !whole {
		e.Key = p.stringLiteral()
	}
	switch e.Verb {
	case Erase:
	case Move, Copy:
		p.expect("=>")
		e.Value = p.stringLiteral()
	default:
		p.expect("=>")
		e.Value = p.expression()
	}
	e.Span = p.since(start)
	return e
}

// pattern reads what follows `case` in a `match`.
func (p *parser) pattern() Pattern {
	if p.peek().kind != identifier || !p.peekSecond().is("=") {
		return p.itemPattern()
	}
	p.nest()
	defer p.unnest()
	name := p.ident()
	p.next()
	return &BindPattern{Name: name, Pattern: p.pattern(), Span: p.since(name)}
}

// argumentsPattern reads what follows `case` in a function.
func (p *parser) argumentsPattern() Pattern {
	start := p.expect("(", "_")
	if start.text == "_" {
		return &AnyPattern{start.Span}
	}
	return &TuplePattern{Items: commaList(p, ")", p.itemPattern), Span: p.since(start)}
}

func (p *parser) itemPattern() Pattern {
	switch t := p.peek(); {
	case p.accept("_"):
		return &AnyPattern{t.Span}
	case p.accept("~"):
		return p.extractPattern()
	case t.is("%"):
		return p.containerPattern()
	default:
		return &ValuePattern{p.expression()}
	}
}

func (p *parser) extractPattern() Pattern {
	const hint = "an extractor looks like `re|^a+$|`, and a nested pattern like `%{ present a }`"
	if p.peek().kind != identifier {
		panic(p.unexpected("an extractor").WithHint(hint))
	}
	name := p.ident()
	if p.peek().kind != extractorText {
		panic(p.unexpected("`|`"))
	}
	return &ExtractPattern{Name: name.Name, Text: p.next().text, Span: p.since(name)}
}

func (p *parser) containerPattern() Pattern {
	p.nest()
	defer p.unnest()
	start := p.next()
	switch p.expect("{", "[", "(").text {
	case "{":
		return &RecordPattern{Tests: commaList(p, "}", p.fieldTest), Span: p.since(start)}
	case "[":
		return &ArrayPattern{Items: commaList(p, "]", p.itemPattern), Span: p.since(start)}
	default:
		items, open := openList(p, p.itemPattern)
		return &TuplePattern{p.since(start), items, open}
	}
}

func (p *parser) fieldTest() FieldTest {
	start := p.peek()
	if p.accept("present") || p.accept("absent") {
		key := p.ident().Name
		return FieldTest{Span: p.since(start), Key: key, Absent: start.text == "absent"}
	}
	test := FieldTest{Key: p.ident().Name}
	// In `NAME = KEY ~= ...` the name means nothing: the result still goes under the key.
	if p.sees("=") && p.peekSecond().kind == identifier {
		p.next()
		if test.Key = p.ident().Name; !p.sees("~=") {
			panic(p.unexpected("`~=`").WithHint("compare a field with `==`, and match it with `~=`"))
		}
	}
	switch op := p.expect("==", "!=", "<", "<=", ">", ">=", "~="); {
	case op.text != "~=":
		test.Op, test.Operand = Op(op.text), p.expression()
	case p.sees("%"):
		test.Pattern = p.containerPattern()
	default:
		test.Pattern = p.extractPattern()
	}
	test.Span = p.since(start)
	return test
}
