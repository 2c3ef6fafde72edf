package ledger

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"temblor/agent/station/task"
)

// Record is what is stored as JSON.
type Record interface {
	Flow | Entry | Lease | Gate | Cursor
}

type envelope[T any] struct {
	Version int `json:"version"`
	Record  T   `json:"record"`
}

// Encode returns a record with its version.
func Encode[T Record](record T) []byte {
	data, _ := json.Marshal(envelope[T]{Version, record}) // no record has a part that could fail
	return data
}

// Decode reads a record. No data gives the zero one.
func Decode[T Record](data []byte) (T, error) {
	var e envelope[T]
	if len(data) == 0 {
		return e.Record, nil
	}
	err := json.Unmarshal(data, &e)
	if e.Version != Version && (err == nil || e.Version != 0) {
		err = fmt.Errorf("it has version %d, and this temblor reads version %d", e.Version, Version)
	}
	if err != nil {
		return e.Record, fmt.Errorf("a stored record cannot be read: %w", err)
	}
	return e.Record, nil
}

// Flow is a deployed flow.
type Flow struct {
	Deployment Deployment  `json:"deployment"`
	Bundle     task.Bundle `json:"bundle"`
	// Shape is the Shape of its plan, on which all who run it must agree.
	Shape string `json:"shape"`
}

// Shape sums up what in a plan gives stored numbers their meaning.
func Shape(plan task.Plan) string {
	sum := sha256.New()
	for _, t := range plan.Tasks {
		fmt.Fprintln(sum, "task", t.Partitions)
	}
	for _, p := range plan.Pipes {
		fmt.Fprintln(sum, "pipe", p.From, p.To, p.Transport)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

// Entry says where a session is.
type Entry struct {
	Flow       string     `json:"flow"`
	Deployment Deployment `json:"deployment"`
	// Final is all that is left once its storage is freed.
	Final *task.Session `json:"final,omitempty"`
}

// Lease is a station's word that it lives, and what it runs.
type Lease struct {
	Station string            `json:"station"`
	Labels  map[string]string `json:"labels,omitempty"`
	Term    time.Duration     `json:"term_ns"`
	// Claims has, by Claim, the sequence of the lease after which it took each slot. The latest wins.
	Claims map[string]uint64 `json:"claims,omitempty"`
	// Unable has the reason for each flow that it cannot run.
	Unable map[Deployment]string `json:"unable,omitempty"`
	// Leaving means that it is stopping, and takes nothing new.
	Leaving bool `json:"leaving,omitempty"`
}

// Claim is a slot's key in Lease.Claims.
func (d Deployment) Claim(slot Slot) string { return string(d) + "." + slot.String() }

// Gate is where a session is in its life. The zero one is that of a session that does not exist.
type Gate struct {
	State     task.State     `json:"state"`
	Opened    time.Time      `json:"opened"`
	Mode      task.CloseMode `json:"mode,omitempty"`
	Failure   string         `json:"failure,omitempty"`
	Discarded int64          `json:"discarded,omitempty"`
	// Tidied means that only its results are left.
	Tidied bool `json:"tidied,omitempty"`
}

// Amount is some traffic.
type Amount struct {
	Events int64 `json:"events"`
	Bytes  int64 `json:"bytes"`
}

// Tally is traffic by pipe.
type Tally map[int]Amount

// Add counts a packet.
func (t Tally) Add(p task.Packet) { t.add(p.Pipe, Amount{int64(p.Events), int64(len(p.Data))}, 1) }

func (t Tally) add(pipe int, a Amount, sign int64) {
	t[pipe] = Amount{t[pipe].Events + sign*a.Events, t[pipe].Bytes + sign*a.Bytes}
}

// Run is some records on one subject.
type Run struct {
	Records int   `json:"records"`
	Bytes   int64 `json:"bytes"`
}

// Cursor is how far a slot, or the entrance or exit, has got in a session. Every commit rewrites
// it on the condition that nobody else has.
type Cursor struct {
	// Commit is unique, so that a writer who heard no answer can tell whether it wrote this.
	Commit  string `json:"commit"`
	Station string `json:"station,omitempty"`
	// Through is the sequence of the last parcel consumed.
	Through uint64 `json:"through,omitempty"`
	Sent    Tally  `json:"sent,omitempty"`
	Taken   Tally  `json:"taken,omitempty"`
	Holding bool   `json:"holding,omitempty"`
	// Stopped means that a hard or instant close has ended it for good.
	Stopped bool `json:"stopped,omitempty"`
	// The state is Snapshot and then Changes, each the first records on its subject after StateAfter.
	StateAfter uint64 `json:"state_after,omitempty"`
	Snapshot   Run    `json:"snapshot,omitzero"`
	Changes    Run    `json:"changes,omitzero"`
}

// After returns the cursor with the packets of one more step counted.
func (c Cursor) After(taken, sent []task.Packet) Cursor {
	count := func(earlier Tally, packets []task.Packet) Tally {
		t := Tally{}
		maps.Copy(t, earlier)
		for _, p := range packets {
			t.Add(p)
		}
		return t
	}
	c.Taken, c.Sent = count(c.Taken, taken), count(c.Sent, sent)
	return c
}

// WantsSnapshot is true once reading the changes would cost more than reading the snapshot. Each
// snapshot is so paid for by as many changes, and the cost of a commit does not grow with the state.
func (c Cursor) WantsSnapshot() bool {
	const perRecord, least = 1 << 10, 1 << 20
	return c.Changes.Bytes+perRecord*int64(c.Changes.Records) > max(c.Snapshot.Bytes, least)
}

// Backlog is what has been sent and not taken, given all the cursors of a session at one moment.
func Backlog(cursors []Cursor) Tally {
	t := Tally{}
	for _, c := range cursors {
		for pipe, a := range c.Sent {
			t.add(pipe, a, 1)
		}
		for pipe, a := range c.Taken {
			t.add(pipe, a, -1)
		}
	}
	return t
}

// Split sums a tally over the pipes to tasks, and over those to the door.
func (t Tally) Split(plan task.Plan) (work, results Amount) {
	sums := Tally{}
	for i, pipe := range plan.Pipes {
		sums.add(min(pipe.To, 0), t[i], 1)
	}
	return sums[0], sums[task.Door]
}
