// Package worker runs pipelines between inlets and outlets.
//
// Pipelines that share a source or feed one another form a [Group], with one ring of batches. A
// worker takes a batch and, one frame at a time, decodes it, calls straight through the pipelines
// and encodes what they emit into a parcel for each sink. A group that keeps no state has a worker
// for each core; they send their parcels in the order in which the batches came.
package worker

import (
	"maps"
	"slices"
	"sync/atomic"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
)

// Node is what connectors and pipelines have in common. It outlives reloads.
type Node struct {
	Flow, Name string
	Counters   connector.Counters
	// Tap, while set, is shown each event that leaves a source or pipeline or enters a sink.
	Tap atomic.Pointer[Tap]
}

// Tap looks at an event, on a worker. It must not change or keep the event, nor block.
type Tap func(ctx *event.Context, port string, e event.Event)

// Source is a connector's `out` and `err` ports.
type Source struct {
	*Node
	Inlet    *connector.Inlet
	Codec    codec.Codec
	Describe func(arena *value.Arena, note []byte) value.Value
	// Acknowledges is connector.Connector's.
	Acknowledges bool
	// Lends and Live are connector.Connector's.
	Lends, Live bool
	Out, Err    []Target
}

// Pipeline is one pipeline of a flow.
type Pipeline struct {
	*Node
	Plan *graph.Plan
	// State is the running instance of a pipeline that keeps state. A reload carries it over.
	State *Instance

	links map[string][]Target
}

// Target is an input port of a pipeline or of a sink, or else a queue.
type Target struct {
	Pipeline *Pipeline
	Sink     *Sink
	Port     string
	// Queue is for the one worker of a Driver.
	Queue flow.Sender
	// Pipe, if set, may filter the events. What it or Queue fails on is rejected in the name of From.
	Pipe *flow.Pipe
	From *Node
}

// AnyPort stands in Link for every port without a link of its own, except `err`. No program can name it.
const AnyPort = "`any`"

// Link connects an output port.
func (p *Pipeline) Link(port string, to Target) {
	if p.links == nil {
		p.links = map[string][]Target{}
	}
	p.links[port] = append(p.links[port], to)
}

func (p *Pipeline) targets(port string) []Target {
	if targets, linked := p.links[port]; linked || port == graph.ErrPort {
		return targets
	}
	return p.links[AnyPort]
}

// reach calls visit for each pipeline and sink that events sent to targets can get to, upstream last.
func reach(targets []Target, seen map[*Node]bool, visit func(Target)) {
	for _, t := range targets {
		if t.Sink != nil {
			visit(t)
		} else if t.Pipeline != nil && !seen[t.Pipeline.Node] {
			seen[t.Pipeline.Node] = true
			for _, port := range slices.Sorted(maps.Keys(t.Pipeline.links)) {
				reach(t.Pipeline.links[port], seen, visit)
			}
			visit(t)
		}
	}
}

func (s *Source) demand() codec.Demand {
	demand := pipesDemand(s.Out)
	reach(s.Out, map[*Node]bool{}, func(t Target) {
		if t.Pipeline != nil {
			demand = demand.Union(t.Pipeline.Plan.Demand())
			for _, targets := range t.Pipeline.links {
				demand = demand.Union(pipesDemand(targets))
			}
			return
		}
		demand = demand.Union(codec.Demand{Whole: t.Sink.Codec.Traits().Name != s.Codec.Traits().Name, Meta: t.Sink.NewAddresser != nil})
	})
	return demand
}

func pipesDemand(targets []Target) (demand codec.Demand) {
	for _, t := range targets {
		demand = demand.Union(t.Pipe.Demand()).Union(codec.Demand{Meta: t.Queue != nil})
	}
	return demand
}

// Partition returns the sets of sources that must share a group: those that reach the same
// pipeline, or the same sink whose encoder keeps state.
func Partition(sources []*Source) [][]*Source {
	leaders := make([]int, len(sources))
	find := func(i int) int {
		for leaders[i] != i {
			i = leaders[i]
		}
		return i
	}
	claimed := map[*Node]int{}
	for i, s := range sources {
		leaders[i] = i
		reach(slices.Concat(s.Out, s.Err), map[*Node]bool{}, func(t Target) {
			var node *Node
			if t.Pipeline != nil {
				node = t.Pipeline.Node
			} else if node = t.Sink.Node; !t.Sink.Codec.Traits().StatefulEncoder {
				return
			}
			if other, taken := claimed[node]; taken {
				leaders[find(i)] = find(other)
			}
			claimed[node] = i
		})
	}
	sets := make([][]*Source, len(sources))
	for i, s := range sources {
		sets[find(i)] = append(sets[find(i)], s)
	}
	return slices.DeleteFunc(sets, func(set []*Source) bool { return set == nil })
}
