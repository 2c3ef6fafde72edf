// Package program cuts a flow into tasks, and runs them for an engine.
//
// Links that are not local, close a cycle, touch the `session` connector, or have a key or a
// placement become pipes; the nodes that the other links join are fused into a task. One partition
// of a task in one session is an agent.Part with its own pipelines and connectors. It has only the
// nodes that its session's events can get to: those behind the `session` connector, or for the
// default session those behind the ordinary sources.
package program

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"time"

	"temblor/agent"
	"temblor/agent/deadletter"
	"temblor/agent/station/task"
	"temblor/agent/worker"
	"temblor/codec"
	"temblor/codec/exact"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
	"temblor/pipeline/flow"
)

// Program is a task.Program.
type Program struct {
	*layout
	agent    *agent.Agent
	codec    *exact.Codec
	nodes    map[flow.End]*worker.Node
	entrance sync.Pool
}

// New validates and cuts a flow, whose connectors get their settings, log and dead letters from a.
func New(a *agent.Agent, f *flow.Flow) (*Program, error) {
	roles, err := a.Roles(f)
	if err != nil {
		return nil, err
	}
	p := &Program{agent: a, codec: exact.New(a.Limits), nodes: map[flow.End]*worker.Node{}}
	if p.layout, err = lay(f, roles); err != nil {
		return nil, err
	}
	for _, c := range f.Connectors {
		node := &worker.Node{Flow: f.Name, Name: c.Name}
		node.Tap.Store(a.Tap)
		p.nodes[flow.End{Connector: true, Name: c.Name}] = node
	}
	for _, each := range f.Pipelines {
		p.nodes[flow.End{Name: each.Name}] = &worker.Node{Flow: f.Name, Name: each.Name}
	}
	return p, nil
}

// Plan implements task.Program.
func (p *Program) Plan() task.Plan { return p.plan }

// Flow returns what the program was made from.
func (p *Program) Flow() *flow.Flow { return p.flow }

// Replayable reports whether the source of every event in a session offers it again if it is not delivered.
func (p *Program) Replayable(session string) bool {
	return session == task.DefaultSession && p.acknowledged
}

// Node returns a connector or pipeline, whose counters and tap all sessions share, or nil.
func (p *Program) Node(name string, isConnector bool) *worker.Node {
	return p.nodes[flow.End{Connector: isConnector, Name: name}]
}

// Report returns the counters of every node.
func (p *Program) Report() (reports []connector.NodeReport) {
	for _, c := range p.flow.Connectors {
		reports = append(reports, agent.ReportOn(p.Node(c.Name, true), c.Type))
	}
	for _, each := range p.flow.Pipelines {
		reports = append(reports, agent.ReportOn(p.Node(each.Name, false), "pipeline"))
	}
	return reports
}

// entrance is what one call of Admit works with.
type entrance struct {
	*outbox
	ctx     event.Context
	decoder codec.Decoder
	pipes   []flow.Sender
}

func (p *Program) newEntrance() *entrance {
	n := &entrance{outbox: p.newOutbox(), decoder: json.Styled(json.Style{}, p.agent.Limits).NewDecoder(codec.Demand{})}
	n.ctx = event.Context{Arena: new(value.Arena), Limits: p.agent.Limits, Instance: p.agent.Instance}
	for i, pipe := range p.plan.Pipes {
		if pipe.From == task.Door {
			n.pipes = append(n.pipes, p.link(i).Pipe.Filtered(n.sender(i)))
		}
	}
	return n
}

// Admit implements task.Program.
func (p *Program) Admit(lines []byte) ([]task.Packet, error) {
	n, pooled := p.entrance.Get().(*entrance)
	if !pooled {
		n = p.newEntrance()
	}
	if len(n.pipes) == 0 {
		return nil, errors.New("nothing is connected to the `out` port of the flow's `session` connector")
	}
	var letters []deadletter.Letter
	door, number, events := p.nodes[p.door], 0, 0
	n.ctx.IngestNS = time.Now().UnixNano()
	scratch, tap := codec.Input{Arena: n.ctx.Arena}, door.Tap.Load()
	for line := range bytes.Lines(lines) {
		if number, line = number+1, bytes.TrimSpace(line); len(line) == 0 {
			continue
		}
		n.ctx.Arena.Reset()
		v, err := n.decoder.Decode(line, &scratch)
		if len(line) > p.agent.Limits.Event {
			err = p.agent.Limits.EventTooLarge()
		}
		if err != nil {
			return nil, &task.LineError{Line: number, Cause: err}
		}
		e := event.Event{Value: v}
		if events++; tap != nil {
			(*tap)(&n.ctx, "out", e)
		}
		for _, send := range n.pipes {
			if err := send(&n.ctx, e); err != nil {
				letters = append(letters, p.letter(p.door, connector.Evaluating, bytes.Clone(line), err.Error()))
			}
		}
	}
	door.Counters.EventsIn.Add(int64(events))
	door.Counters.BytesIn.Add(int64(len(lines)))
	if door.Counters.Rejected[connector.Evaluating].Add(int64(len(letters))); len(letters) > 0 {
		p.agent.Keep(letters...)
	}
	defer p.entrance.Put(n)
	return n.take(), nil
}

// Render implements task.Program.
func (p *Program) Render(dst []byte, packet task.Packet) ([]byte, error) {
	if packet.Pipe < 0 || packet.Pipe >= len(p.plan.Pipes) || p.plan.Pipes[packet.Pipe].To != task.Door {
		return dst, fmt.Errorf("the flow has no pipe %d to its `session` connector", packet.Pipe)
	}
	return append(dst, packet.Data...), nil
}

// Keep makes dead letters of a packet that will never be run or received.
func (p *Program) Keep(packet task.Packet, reason string) {
	var letters []deadletter.Letter
	to := p.link(packet.Pipe).To.Node()
	if to == p.door {
		for line := range bytes.Lines(packet.Data) {
			letters = append(letters, p.letter(to, connector.Delivering, line[:len(line)-1], reason))
		}
	} else {
		ctx := &event.Context{Arena: new(value.Arena)}
		_, _ = p.unpack(ctx, packet, input{decoder: p.codec.NewDecoder(codec.Demand{}), receive: func(_ *event.Context, v, _ value.Value) {
			text, _ := json.Append(nil, v, json.Style{}, p.agent.Limits)
			letters = append(letters, p.letter(to, connector.Delivering, text, reason))
		}})
	}
	p.nodes[to].Counters.Rejected[connector.Delivering].Add(int64(len(letters)))
	p.agent.Keep(letters...)
}

func (p *Program) letter(node flow.End, stage connector.Stage, data []byte, reason string) deadletter.Letter {
	return deadletter.Letter{Time: time.Now(), Flow: p.flow.Name, Node: node.Name, Stage: stage.String(), Reason: reason, Data: data}
}
