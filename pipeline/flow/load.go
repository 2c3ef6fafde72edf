package flow

import (
	"fmt"
	"slices"

	"temblor/pipeline/graph"
	"temblor/pipeline/graph/body"
	"temblor/pipeline/syntax"
)

// Load returns every flow that the files deploy.
func Load(files []string, o graph.Options) ([]*Flow, error) {
	l := &loader{options: o}
	err := l.load(files)
	return l.deployed, err
}

// LoadToCheck is Load, and one more flow, which has no name and must not be run. Its Unused
// connectors are those that the files define outside any deployed flow.
func LoadToCheck(files []string, o graph.Options) ([]*Flow, error) {
	l := &loader{options: o}
	err := l.load(files)
	return append(l.deployed, &Flow{Unused: l.undeployed}), err
}

// loader raises faults as package body does.
type loader struct {
	options    graph.Options
	deployed   []*Flow
	places     []syntax.Span // of each deployed flow
	undeployed []*Connector
}

func (l *loader) load(files []string) (err error) {
	defer syntax.Catch(&err)
	for _, file := range files {
		parsed, scope, err := body.Read(l.options.NewLoader(), file)
		if err != nil {
			return err
		}
		if parsed.Kind != syntax.DeployFile && parsed.Kind != syntax.ModuleFile {
			return fmt.Errorf("%s is not a .troy file, so it holds no flows", file)
		}
		top := body.OfFile(parsed, scope)
		for _, stmt := range top.Actions {
			l.deploy(top, stmt.(*syntax.Deploy))
		}
		spare := l.checkSpares(top)
		l.undeployed = append(l.undeployed, spare...)
	}
	return nil
}

func (l *loader) deploy(top *body.Body, d *syntax.Deploy) {
	if i := slices.IndexFunc(l.deployed, func(f *Flow) bool { return f.Name == d.Name.Name }); i >= 0 {
		panic(syntax.Errorf(d.Name, "a flow called `%s` is deployed already, at %s", d.Name.Name, l.places[i].Position()).
			WithHint("name this one with `deploy flow NAME from " + d.Target.String() + "`"))
	}
	f := l.flow(top.Instance(syntax.KindFlow, d.Target, d.With))
	f.Name = d.Name.Name
	l.deployed, l.places = append(l.deployed, f), append(l.places, d.Name.Span)
}

// checkSpares checks the definitions that got no instance, and returns their connectors for the agent to check.
func (l *loader) checkSpares(of *body.Body) (connectors []*Connector) {
	for spare := range of.Spares {
		switch spare.Kind {
		case syntax.KindConnector:
			connectors = append(connectors, newConnector(spare.Name.Name, spare))
		case syntax.KindFlow:
			f := l.flow(spare)
			connectors = slices.Concat(connectors, f.Connectors, f.Unused)
		default:
			body.Must(0, graph.Check(spare, l.options))
		}
	}
	return slices.DeleteFunc(connectors, func(c *Connector) bool { return c.Settings.IsNull() })
}

// newConnector leaves the settings null if they depend on unknown arguments.
func newConnector(name string, instance body.Instance) *Connector {
	c := &Connector{Name: name, Type: instance.Type.String(), definition: instance.Define}
	if settings := instance.Settings(); !settings.Unknown {
		c.Settings = settings.Value
	}
	return c
}

func (l *loader) flow(instance body.Instance) *Flow {
	statements := instance.Enter()
	w := &wiring{Flow: new(Flow), body: statements, instances: map[End]*graph.Plan{}, unfiltered: map[Link]bool{}}
	for _, stmt := range statements.Actions {
		c, ok := stmt.(*syntax.Create)
		if !ok {
			continue
		}
		key := End{Connector: c.Kind == syntax.KindConnector, Name: c.Name.Name}
		made := statements.Instance(c.Kind, c.Target, c.With)
		if _, taken := w.instances[key]; taken {
			if key.Connector && w.repeats(newConnector(key.Name, made)) {
				continue
			}
			panic(syntax.Errorf(c.Name, "`%s` is already the name of a %s", key.Name, c.Kind).
				WithHint(fmt.Sprintf("name this one with `create %s NAME from %s`", c.Kind, c.Target)))
		}
		if key.Connector {
			w.instances[key], w.Connectors = nil, append(w.Connectors, newConnector(key.Name, made))
		} else {
			w.instances[key] = body.Must(graph.Compile(made, l.options))
			w.Pipelines = append(w.Pipelines, &Pipeline{key.Name, w.instances[key]})
		}
	}
	for _, stmt := range statements.Actions {
		if c, ok := stmt.(*syntax.Connect); ok {
			w.connect(c)
		}
	}
	w.checkDoor()
	w.Unused = l.checkSpares(statements)
	return w.Flow
}
