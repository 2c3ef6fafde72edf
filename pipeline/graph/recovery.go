package graph

import (
	"iter"
	"slices"

	"temblor/pipeline/compile"
	"temblor/pipeline/journal"
	"temblor/pipeline/operator"
)

// Journal starts to record changes of state. It comes before any event, and after any Restore.
func (i *Instance) Journal() { i.book.Journal() }

// AppendChanges appends what has changed since the last call, which may be nothing. Its cost
// follows the change, and not the size of the state.
func (i *Instance) AppendChanges(dst []byte) []byte { return i.book.AppendChanges(dst) }

// Snapshot yields the whole state as records of a few hundred KiB, each valid until the next. No
// event may run meanwhile. The changes that follow it also still follow any earlier snapshot.
func (i *Instance) Snapshot() iter.Seq[[]byte] { return i.book.Snapshot() }

// Restore gives a fresh instance of the same plan the records of a snapshot, if there is one, and
// then each later set of changes, in order. It keeps nothing of record. After an error the instance
// is of no use.
func (i *Instance) Restore(record []byte) error { return i.book.Restore(record, i.plan.options.Limits) }

// Restored is for after the last Restore: it fails if the end of a snapshot never came.
func (i *Instance) Restored() error { return i.book.Restored() }

// Holding reports whether windows or batches have events that Flush would emit.
func (i *Instance) Holding() bool {
	return slices.ContainsFunc(i.timed, operator.Timed.Holding)
}

// keeps makes a part of the node's state recoverable. Only a node's further parts have a suffix.
func (w *wiring) keeps(suffix string, part journal.Part) {
	w.instance.book.Add(w.node.Name+suffix, part)
}

// scriptState is the `state` of a script node.
type scriptState struct{ frame *compile.Frame }

func (s scriptState) Journal()      { s.frame.Edits = new(journal.Edits) }
func (s scriptState) Changed() bool { return s.frame.Edits.Changed() }

func (s scriptState) Save(w *journal.Writer, whole bool) { s.frame.Edits.Save(w, s.frame.State, whole) }
func (s scriptState) Restore(r *journal.Reader)          { s.frame.State = r.Edit(s.frame.State) }
