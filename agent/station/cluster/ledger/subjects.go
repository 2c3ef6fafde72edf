// Package ledger is what stations store and what they conclude from it: the subjects, the records,
// and the rules for closing a session and for placing tasks. It has no sockets and no clocks.
//
// Every subject and record carries Version. docs/stations.md describes them.
package ledger

import (
	"encoding/base64"
	"fmt"
	"strings"
)

// Version is that of every format here.
const Version = 1

const (
	root     = "temblor.v1."
	bellRoot = root + "bell."

	// Registry is the bucket of flows and sessions.
	Registry = "temblor_v1_registry"
	// Leases is the bucket of stations.
	Leases = "temblor_v1_stations"
	// ClusterBell rings when a flow is deployed or undeployed, or a lease changes.
	ClusterBell = bellRoot + "cluster"

	// Any stands for every session, station or flow in a filter.
	Any = "*"
)

// AllFlows matches the keys of flows.
const AllFlows = "$KV." + Registry + ".flow." + Any

// FlowKey is the subject of a Flow.
func FlowKey(name string) string {
	return strings.TrimSuffix(AllFlows, Any) + base64.RawURLEncoding.EncodeToString([]byte(name))
}

// EntryKey is the subject of an Entry.
func EntryKey(session string) string { return "$KV." + Registry + ".session." + session }

// LeaseKey is the subject of a Lease.
func LeaseKey(station string) string { return "$KV." + Leases + "." + station }

// IsID reports whether text can be the id of a session or station, and so one token of a subject.
func IsID(text string) bool {
	return text != "" && len(text) <= 80 && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// Slot is one partition of one task.
type Slot struct{ Task, Partition int }

func (s Slot) String() string { return fmt.Sprint(s.Task, ".", s.Partition) }

// Deployment is the id of one deploying of a flow.
type Deployment string

// Stream is the name of its stream.
func (d Deployment) Stream() string { return "temblor_v1_" + string(d) }

// All matches the subjects of its stream.
func (d Deployment) All() string { return root + string(d) + ".>" }

// DefaultSession is the id of the session of its ordinary sources.
func (d Deployment) DefaultSession() string { return "default-" + string(d) }

// Session returns the subjects of a session, or filters for those of Any.
func (d Deployment) Session(id string) Subjects { return Subjects(root + string(d) + "." + id + ".") }

// Subjects is the prefix of a session's subjects.
type Subjects string

// All matches the whole session.
func (s Subjects) All() string { return string(s) + ">" }

// Gate has the Gate.
func (s Subjects) Gate() string { return string(s) + "gate" }

// Guard has an empty message, which lends a batch one more condition.
func (s Subjects) Guard() string { return string(s) + "guard" }

// Work matches all that keeps a soft close waiting: the queues and the holds.
func (s Subjects) Work() string { return string(s) + "work.>" }

// Queues matches every slot's queue.
func (s Subjects) Queues() string { return string(s) + "work.queue.>" }

// Queue has the parcels that wait for a slot.
func (s Subjects) Queue(slot Slot) string { return string(s) + "work.queue." + slot.String() }

// Hold has an empty message while a slot's windows have events.
func (s Subjects) Hold(slot Slot) string { return string(s) + "work.hold." + slot.String() }

// Results has the parcels that wait to be received.
func (s Subjects) Results() string { return string(s) + "results" }

// Cursors matches every Cursor.
func (s Subjects) Cursors() string { return string(s) + "cursor.>" }

// Cursor has a slot's Cursor.
func (s Subjects) Cursor(slot Slot) string { return string(s) + "cursor.task." + slot.String() }

// Entrance has the Cursor of what has been sent.
func (s Subjects) Entrance() string { return string(s) + "cursor.entrance" }

// Exit has the Cursor of what has been received.
func (s Subjects) Exit() string { return string(s) + "cursor.exit" }

// Receipt has the entrance's Cursor as of one sender's last send.
func (s Subjects) Receipt(sender string) string { return string(s) + "receipt." + sender }

// States matches the state of every slot.
func (s Subjects) States() string { return string(s) + "state.>" }

// State matches a slot's snapshot and changes.
func (s Subjects) State(slot Slot) string { return string(s) + "state.*." + slot.String() }

// Snapshot has the chunks of a slot's state.
func (s Subjects) Snapshot(slot Slot) string { return string(s) + "state.snapshot." + slot.String() }

// Changes has how a slot's state has changed since.
func (s Subjects) Changes(slot Slot) string { return string(s) + "state.changes." + slot.String() }

// Bell returns the subject that is rung, and not stored, after a write to subject.
func Bell(subject string) string { return bellRoot + strings.TrimPrefix(subject, root) }

// Parse returns the session of a subject or of its bell, and its slot if it has one.
func Parse(subject string) (session string, slot Slot, hasSlot bool) {
	tokens := strings.SplitN(strings.TrimPrefix(strings.TrimPrefix(subject, bellRoot), root), ".", 5)
	if len(tokens) == 5 {
		_, err := fmt.Sscanf(tokens[4], "%d.%d", &slot.Task, &slot.Partition)
		hasSlot = err == nil
	}
	return tokens[min(1, len(tokens)-1)], slot, hasSlot
}
