package worker

import (
	"time"

	"temblor/agent/deadletter"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// Letter describes an event that the node rejected.
func (n *Node) Letter(stage connector.Stage, data []byte, reason, route string) deadletter.Letter {
	return deadletter.Letter{Time: time.Now(), Flow: n.Flow, Node: n.Name, Stage: stage.String(), Reason: reason, Data: data, Route: route}
}

func (w *worker) rejectedInside(_ string, e event.Event, cause error) {
	w.inside.rejected++
	w.reject(w.inside.node, connector.Evaluating, w.render(e.Value), cause.Error(), w.pipelineRoute())
}

// render returns v as JSON or, failing that, the input that it came from.
func (w *worker) render(v value.Value) []byte {
	data, err := json.Append(nil, v, json.Style{}, w.group.Limits)
	if err != nil && w.frame != nil {
		return append([]byte(nil), w.batch.Data(w.frame)...)
	}
	return data[:min(len(data), w.group.Limits.Event)]
}

// reject takes over data.
func (w *worker) reject(node *Node, stage connector.Stage, data []byte, reason, route string) {
	letter := node.Letter(stage, data, reason, route)
	if w.frame != nil {
		letter.Source, letter.Line = w.batch.Stream.Name, w.frame.Line
	}
	const fewEnoughToHold = 256
	if w.letters = append(w.letters, letter); len(w.letters) == fewEnoughToHold || len(data) > connector.ReadSize {
		w.group.awaitTurn(w.position)
		w.keepLetters()
	}
}

func (w *worker) keepLetters() {
	if len(w.letters) > 0 {
		w.group.Keep(w.letters...)
		clear(w.letters)
		w.letters = w.letters[:0]
	}
}
