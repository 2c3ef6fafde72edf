package syntax

import "slices"

// place is somewhere that statements stand.
type place struct {
	name string
	// starters are the keywords of its statements. A script has none, and takes expressions instead.
	starters         []string
	defines, creates []Kind
	example          string
}

var (
	inScript = place{name: "a script", example: "event"}
	inQuery  = place{
		name:     "a pipeline",
		starters: []string{"select", "define", "create"},
		defines:  []Kind{KindWindow, KindOperator, KindScript, KindPipeline},
		creates:  []Kind{KindStream, KindOperator, KindScript, KindPipeline},
		example:  "select event from in into out;",
	}
	inFlow = place{
		name:     "a flow",
		starters: []string{"define", "create", "connect"},
		defines:  []Kind{KindConnector, KindPipeline},
		creates:  []Kind{KindConnector, KindPipeline},
		example:  "use tremor::connectors; create connector console from connectors::console;",
	}
	inDeploy = place{
		name:     "the top level of a flow file",
		starters: []string{"define", "deploy"},
		defines:  []Kind{KindFlow},
		example:  "define flow main flow ... end; deploy flow main;",
	}
	inModule = place{
		name:     "a module",
		starters: []string{"define"},
		defines:  []Kind{KindWindow, KindOperator, KindScript, KindPipeline, KindConnector, KindFlow},
	}
	semicolon = []string{";"}
)

func (p *parser) file(kind FileKind) *File {
	source := p.peek().Source
	f := &File{Span: Span{source, 0, len(source.Text)}, Kind: kind}
	if kind == QueryFile || kind == DeployFile {
		f.Config = p.directives()
	}
	if kind != ModuleFile || p.peek().kind != endOfFile {
		f.Stmts = p.statements([...]*place{&inScript, &inQuery, &inDeploy, &inModule}[kind])
	}
	return f
}

func (p *parser) directives() []Setting {
	var settings []Setting
	for p.accept(configDirective) {
		settings = append(settings, p.setting(true))
	}
	return settings
}

func (p *parser) statements(in *place, closers ...string) []Stmt {
	p.nest()
	defer p.unnest()
	if p.sees(closers...) || p.peek().kind == endOfFile {
		panic(Errorf(p.peek(), "%s cannot be empty", in.name).WithHint("write something like `" + in.example + "`"))
	}
	return sequence(p, semicolon, closers, func() Stmt { return p.statement(in) })
}

func (p *parser) statement(in *place) Stmt {
	switch t := p.peek(); {
	case t.is("use"):
		return p.use()
	case t.is("const"):
		p.next()
		name := p.ident()
		p.expect("=")
		return &Const{Name: name, Value: p.expression(), Span: p.since(t)}
	case t.is("fn") || t.is("intrinsic"):
		return p.function()
	case p.sees("select", "define", "create", "connect", "deploy") && !p.sees(in.starters...):
		panic(Errorf(t, "`%s` does not belong in %s", t.text, in.name).WithHint(homeOf(t.text)))
	case in.starters == nil:
		return &ExprStmt{p.action()}
	case t.is("define"):
		return p.define(in)
	case t.is("create"):
		return p.create(in)
	case t.is("select"):
		return p.selectStatement()
	case t.is("connect"):
		return p.connect()
	case t.is("deploy"):
		p.next()
		p.expect("flow")
		name, target := p.instance()
		return &Deploy{Name: name, Target: target, With: p.withEnd(), Span: p.since(t)}
	default:
		panic(p.unexpectedAmong(slices.Concat(in.starters, []string{"use", "const", "fn"})...))
	}
}

func homeOf(word string) string {
	switch word {
	case "select", "window", "operator", "script", "stream":
		return "put it in a .trickle file, or inside `define pipeline NAME pipeline ... end`"
	case "deploy", "flow":
		return "put it at the top level of a .troy file"
	case "connect", "connector", "pipeline":
		return "put it inside `define flow NAME flow ... end`"
	default:
		return "put it in a pipeline or a flow"
	}
}

func (p *parser) use() *Use {
	start := p.next()
	return &Use{Imports: p.imports(nil), Span: p.since(start)}
}

// imports reads `a::b as c` or `a::{...}`, below the module at prefix.
func (p *parser) imports(prefix []string) []Import {
	p.nest()
	defer p.unnest()
	first := p.ident()
	path := append(slices.Clone(prefix), first.Name)
	for p.accept("::") {
		if !p.accept("{") {
			path = append(path, p.ident().Name)
			continue
		}
		if p.sees("}") {
			panic(p.unexpected("a module's name"))
		}
		return slices.Concat(commaList(p, "}", func() []Import { return p.imports(path) })...)
	}
	alias := path[len(path)-1]
	if p.accept("as") {
		alias = p.ident().Name
	}
	return []Import{{p.since(first), path, alias}}
}

func (p *parser) function() *Function {
	start := p.peek()
	intrinsic := p.accept("intrinsic")
	p.expect("fn")
	f := &Function{Name: p.ident()}
	p.expect("(")
	f.Params, f.Variadic = openList(p, p.ident)
	switch {
	case intrinsic:
		p.expect("as")
		f.Intrinsic = new(p.name())
	case p.expect("with", "of").text == "with":
		f.Body = sequence(p, semicolon, []string{"end"}, p.action)
		p.next()
	default:
		f.Cases = p.arms(true, p.argumentsPattern)
	}
	f.Span = p.since(start)
	return f
}

// openList reads a list up to and including `)`, and reports whether it ended in `...`.
func openList[T any](p *parser, item func() T) (items []T, open bool) {
	for !p.accept(")") {
		if p.accept("...") {
			p.expect(")")
			return items, true
		}
		items = append(items, item())
		if p.expect(",", ")").text == ")" {
			break
		}
	}
	return items, false
}

// kind reads the word after `define` or `create`.
func (p *parser) kind(verb *token, in *place, allowed []Kind) Kind {
	var words []string
	for _, kind := range allowed {
		if p.accept(kind.String()) {
			return kind
		}
		words = append(words, kind.String())
	}
	t := p.peek()
	if !p.sees(kindWords[:]...) {
		err := p.unexpectedAmong(words...)
		if p.sees("tumbling", "sliding") {
			err.Hint = "write `define window NAME from " + t.text + "`"
		}
		panic(err)
	}
	hint := homeOf(t.text)
	switch verb.text + " " + t.text {
	case "create window":
		hint = "a window is used by its name: `select ... from in[NAME]`"
	case "create flow":
		hint = "write `deploy flow NAME` at the top level"
	case "define stream":
		hint = "write `create stream NAME`"
	}
	panic(Errorf(p.since(verb).To(t), "`%s %s` does not belong in %s", verb.text, t.text, in.name).WithHint(hint))
}

func (p *parser) define(in *place) *Define {
	start := p.next()
	d := &Define{Kind: p.kind(start, in, in.defines), Name: p.ident()}
	switch d.Kind {
	case KindWindow:
		p.expect("from")
		t := p.expect("tumbling", "sliding")
		d.Type = Name{Span: t.Span, Base: t.text}
		if p.accept("with") {
			d.With = p.settings(true)
		}
		p.scriptSections(d)
	case KindOperator, KindConnector:
		p.expect("from")
		d.Type = p.name()
		if d.Args = p.args(); d.Args != nil && !p.sees("with") {
			p.expect("with", "end")
		} else {
			d.With = p.withEnd()
		}
	case KindScript:
		if p.sees("with") {
			panic(p.unexpected("`args`, `state` or `script`").WithHint("a script's parameters follow `args`"))
		}
		d.Args = p.args()
		p.scriptSections(d)
	case KindPipeline:
		d.From, d.Into, d.Args = p.ports("from"), p.ports("into"), p.args()
		p.expect("pipeline")
		d.Config, d.Body = p.directives(), p.statements(&inQuery, "end")
		p.next()
	default:
		d.Args = p.args()
		p.expect("flow")
		d.Body = p.statements(&inFlow, "end")
		p.next()
	}
	d.Span = p.since(start)
	return d
}

// scriptSections reads `state`, the `script from PORT` sections, the main one and `end`.
func (p *parser) scriptSections(d *Define) {
	if p.accept("state") {
		d.State = p.expression()
	}
	for d.Script == nil && (d.Kind == KindScript || p.sees("script")) {
		start := p.expect("script")
		section := &Script{}
		if p.accept("from") {
			section.Port = p.ident()
			d.PortScripts = append(d.PortScripts, section)
		} else {
			d.Script = section
		}
		section.Stmts = p.statements(&inScript, "script", "end")
		section.Span = p.since(start)
	}
	p.expect("end")
}

func (p *parser) ports(word string) []Ident {
	if !p.accept(word) {
		return nil
	}
	ports := []Ident{p.ident()}
	for p.accept(",") && p.peek().kind == identifier {
		ports = append(ports, p.ident())
	}
	return ports
}

func (p *parser) args() []Setting {
	if !p.accept("args") {
		return nil
	}
	return p.settings(false)
}

// withEnd reads an optional `with ... end`.
func (p *parser) withEnd() []Setting {
	if !p.accept("with") {
		return nil
	}
	settings := p.settings(true)
	p.expect("end")
	return settings
}

func (p *parser) settings(needValues bool) []Setting {
	settings := []Setting{p.setting(needValues)}
	for p.accept(",") && (p.peek().kind == identifier || p.peekSecond().is("=")) {
		settings = append(settings, p.setting(needValues))
	}
	if p.peek().kind == identifier {
		panic(p.unexpectedAmong(",", "end").WithHint("put a comma between settings"))
	}
	return settings
}

func (p *parser) setting(needValue bool) Setting {
	s := Setting{Name: p.ident()}
	if needValue || p.sees("=") {
		p.expect("=")
		s.Value = p.expression()
	}
	s.Span = p.since(s.Name)
	return s
}

func (p *parser) create(in *place) *Create {
	start := p.next()
	c := &Create{Kind: p.kind(start, in, in.creates)}
	if c.Kind == KindStream {
		c.Name = p.ident()
	} else {
		c.Name, c.Target = p.instance()
		c.With = p.withEnd()
	}
	c.Span = p.since(start)
	return c
}

// instance reads `NAME`, `NAME from DEFINITION` or `DEFINITION as NAME`.
func (p *parser) instance() (Ident, Name) {
	first := p.name()
	switch {
	case p.accept("as"):
		return p.ident(), first
	case first.Module != nil:
		panic(Errorf(first, "an instance needs a plain name").WithHint("write `" + first.Base + " from " + first.String() + "`"))
	case p.accept("from"):
		return Ident{first.Span, first.Base}, p.name()
	default:
		return Ident{first.Span, first.Base}, first
	}
}
