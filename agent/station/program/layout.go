package program

import (
	"fmt"
	"slices"
	"strings"

	"temblor/agent"
	"temblor/agent/station/task"
	"temblor/codec/config"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
)

// layout is how a flow is cut up. Nodes go by flow.End.Node, and links by their index in the flow.
type layout struct {
	flow  *flow.Flow
	roles map[string]agent.Role
	door  flow.End // the zero End if there is none
	plan  task.Plan

	order  []flow.End // upstream first, but for cycles
	cut    map[int]bool
	taskOf map[flow.End]int
	links  []int // of each pipe
	// sent is the nodes that a session's events can get to, and read those that the sources' can.
	sent, read map[flow.End]bool
	// acknowledged means that every ordinary source can offer its events again.
	acknowledged bool
}

func lay(f *flow.Flow, roles map[string]agent.Role) (*layout, error) {
	l := &layout{flow: f, roles: roles, cut: map[int]bool{}, sent: map[flow.End]bool{}, read: map[flow.End]bool{}, acknowledged: true}
	if door := f.Door(); door != nil {
		l.door = flow.End{Connector: true, Name: door.Name}
		delete(roles, door.Name)
		l.spread(l.door, l.sent)
	}
	var sources []flow.End
	for _, c := range f.Connectors {
		if role, node := roles[c.Name], (flow.End{Connector: true, Name: c.Name}); role.Reads {
			sources, l.read[node], l.acknowledged = append(sources, node), true, l.acknowledged && role.Acknowledges
			l.spread(node, l.read)
		}
	}
	for i, link := range f.Links {
		if p := link.Pipe; p != nil {
			placed := p.Key != nil || p.Partitions != nil || len(p.Stations) > 0
			if placed && link.To.Node() == l.door {
				return nil, link.To.Locate("results have no partitions and no stations", "leave out `by`, `partitions` and `stations`")
			}
			l.cut[i] = placed || p.Transport.Name != flow.Local
		}
		l.cut[i] = l.cut[i] || link.From.Node() == l.door || link.To.Node() == l.door
		if to := link.To.Node(); l.sent[link.From.Node()] || link.From.Node() == l.door {
			if l.role(to).Sole {
				return nil, link.To.Locate(fmt.Sprintf("each session needs its own `%s`, but there can be only one", to.Name),
					"a connector that reads or listens, or that overwrites a file, takes no events of sessions; send them to one that only writes, or appends")
			}
		}
	}
	l.cutCycles(append([]flow.End{l.door}, sources...))
	for l.fuse(); l.cutAroundSingles(); l.fuse() {
	}
	return l, l.describe()
}

func (l *layout) link(pipe int) flow.Link { return l.flow.Links[l.links[pipe]] }

func (l *layout) role(node flow.End) agent.Role {
	if !node.Connector {
		return agent.Role{}
	}
	return l.roles[node.Name]
}

// spread marks the nodes that events from a node can get to.
func (l *layout) spread(from flow.End, reached map[flow.End]bool) {
	for _, link := range l.flow.Links {
		if to := link.To.Node(); link.From.Node() == from && to != l.door && !reached[to] {
			reached[to] = true
			l.spread(to, reached)
		}
	}
}

// cutCycles searches depth first from the entrances, cuts each link that leads back, and orders the nodes.
func (l *layout) cutCycles(entrances []flow.End) {
	const onPath, done = 1, 2
	marks := map[flow.End]int{}
	var visit func(flow.End)
	visit = func(node flow.End) {
		marks[node] = onPath
		for i, link := range l.flow.Links {
			to := link.To.Node()
			switch {
			case link.From.Node() != node || to == l.door:
			case l.role(to).Reads: // what it reads does not follow at once from what it is sent
			case node.Connector && link.From.Port == graph.ErrPort:
				// This way back needs no queue, and what fails twice on it goes no further.
				entrances = append(entrances, to)
			case marks[to] == onPath:
				l.cut[i] = true
			case marks[to] == 0:
				visit(to)
			}
		}
		if marks[node] = done; node != l.door {
			l.order = append(l.order, node)
		}
	}
	for i := 0; i < len(entrances); i++ { //nolint:intrange // the list grows
		if known := len(l.order); marks[entrances[i]] == 0 {
			visit(entrances[i])
			slices.Reverse(l.order[known:])
		}
	}
}

// fuse numbers the tasks, in the order of their first nodes.
func (l *layout) fuse() {
	l.taskOf = map[flow.End]int{l.door: task.Door}
	var join func(node flow.End, number int)
	join = func(node flow.End, number int) {
		if _, taken := l.taskOf[node]; taken {
			return
		}
		l.taskOf[node] = number
		for i, link := range l.flow.Links {
			if from, to := link.From.Node(), link.To.Node(); l.runs(link) && !l.cut[i] && (from == node || to == node) {
				join(from, number)
				join(to, number)
			}
		}
	}
	tasks := 0
	for _, node := range l.order {
		if _, taken := l.taskOf[node]; !taken {
			join(node, tasks)
			tasks++
		}
	}
	l.plan.Tasks = make([]task.Task, tasks)
}

// runs reports whether any event can take a link.
func (l *layout) runs(link flow.Link) bool {
	from := link.From.Node()
	return from == l.door || l.sent[from] || l.read[from]
}

func (l *layout) stateful(node flow.End) bool {
	return !node.Connector && slices.ContainsFunc(l.flow.Pipelines, func(p *flow.Pipeline) bool { return p.Name == node.Name && !p.Plan.Stateless() })
}

// single reports whether a link needs its task to have one partition.
func (l *layout) single(link flow.Link) bool {
	to := link.To.Node()
	return l.role(to).Sole || l.stateful(to) && (link.Pipe == nil || link.Pipe.Key == nil)
}

// cutAroundSingles parts what must exist once from tasks that ask for partitions, and reports whether there was any.
func (l *layout) cutAroundSingles() (changed bool) {
	partitioned := map[int]bool{}
	for _, link := range l.flow.Links {
		if p := link.Pipe; l.runs(link) && p != nil && p.Partitions != nil && *p.Partitions > 1 {
			partitioned[l.taskOf[link.To.Node()]] = true
		}
	}
	for i, link := range l.flow.Links {
		if l.runs(link) && !l.cut[i] && partitioned[l.taskOf[link.To.Node()]] && (l.single(link) || l.role(link.From.Node()).Reads) {
			l.cut[i], changed = true, true
		}
	}
	return changed
}

func (l *layout) describe() error {
	l.plan.Flow = l.flow.Name
	for i, link := range l.flow.Links {
		if !l.runs(link) || !l.cut[i] {
			continue
		}
		pipe := task.Pipe{Name: link.String(), From: l.taskOf[link.From.Node()], To: l.taskOf[link.To.Node()], Transport: flow.Local}
		if p := link.Pipe; p != nil {
			if pipe.Transport, pipe.Config = p.Transport.Name, p.Transport.Config; pipe.To != task.Door {
				if err := place(&l.plan.Tasks[pipe.To], p); err != nil {
					return p.Locate(err)
				}
			}
		}
		l.plan.Pipes, l.links = append(l.plan.Pipes, pipe), append(l.links, i)
	}
	for _, node := range l.order {
		t := &l.plan.Tasks[l.taskOf[node]]
		t.Name = strings.TrimPrefix(t.Name+", "+node.Name, ", ")
		if t.Reads = t.Reads || l.role(node).Reads; t.Reads || t.Partitions == 0 {
			t.Partitions = 1
		}
	}
	for _, link := range l.flow.Links {
		if l.runs(link) && l.single(link) {
			l.plan.Tasks[l.taskOf[link.To.Node()]].Partitions = 1
		}
	}
	return nil
}

// place applies a pipe's partitions and stations to the task that it leads to.
func place(t *task.Task, p *flow.Pipe) error {
	const shared = "another pipe to the same nodes, or to those that local pipes join them with, "
	if p.Partitions != nil {
		if t.Partitions != 0 && t.Partitions != *p.Partitions {
			return config.Invalid("partitions", fmt.Sprint(shared, "asks for ", t.Partitions))
		}
		t.Partitions = *p.Partitions
	}
	for key, wanted := range p.Stations {
		if other, set := t.Labels[key]; set && other != wanted {
			return config.Invalid("stations", fmt.Sprintf(shared+"asks for %s=%s", key, other))
		}
		if t.Labels == nil {
			t.Labels = map[string]string{}
		}
		t.Labels[key] = wanted
	}
	return nil
}
