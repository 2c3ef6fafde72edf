package value

// Habits is what a decoder has learned of how its records are read, so that it can leave out the
// members that nobody reads. Such a record answers for the keys that were asked for before; anything
// else makes it expand from its source, so only speed depends on the guess. The zero Habits expects
// no reads.
type Habits struct {
	read KeyClasses
	// edited means that records get changed, so the members that are left out should be kept as runs.
	edited bool
	// debt rises with each record that had to be expanded after all, and falls with each that did not.
	debt int
	// whole counts down the records to build in full, after too many expansions.
	whole int
}

const (
	expansionCost = 3 // in what leaving members out of one record saves
	mostDebt      = 32
	wholeSpell    = 4096
)

// Wanted returns the classes of the keys to build in the next record.
func (h *Habits) Wanted() KeyClasses {
	if h.whole > 0 {
		h.whole--
		return AllKeys
	}
	h.debt = max(h.debt-1, 0)
	return h.read
}

// Unread reports whether the next record is expected to pass without being read or changed.
func (h *Habits) Unread() bool { return h.read == 0 && h.whole == 0 && !h.edited }

func (h *Habits) expanded() {
	if h.debt += expansionCost; h.debt > mostDebt {
		h.debt, h.whole = 0, wholeSpell
	}
}

// WantsRuns reports whether the decoder should call AddRun for the members that it leaves out.
func (h *Habits) WantsRuns() bool { return h.edited }

// AddRun adds compact JSON members, none of a wanted class, as AddMember would the first of them.
// Its key must not be empty.
func (r *Record) AddRun(firstKey string, span int) {
	f := r.extend()
	f.Key, f.Value, f.detail = firstKey, Value{}, detail(uint32(span))|run
	r.hasRuns = true
}

// SetGlimpsed says that a decoder has added just the members in the classes that h wanted.
// The record needs a source.
func (r *Record) SetGlimpsed(h *Habits, wanted KeyClasses) {
	r.pending, r.habits, r.glimpsed = true, h, wanted
}

// Members is FieldsWithRepeats for the JSON encoder, to which a run is just a field with JSON.
func (r *Record) Members() []Field {
	if r.hasRuns {
		return r.fields
	}
	return r.FieldsWithRepeats()
}

// readyToEdit expands a pending record, unless it can be changed as it is.
func (r *Record) readyToEdit() {
	if r.pending && !r.hasRuns {
		if r.habits != nil {
			r.habits.edited = true
		}
		r.expand()
	}
}

// complete adds what a glimpse left out. The members that are there may have been edited.
func (r *Record) complete() {
	r.habits.expanded()
	known, hadRuns := r.fields, r.hasRuns
	r.fields, r.index, r.classes, r.repeats, r.habits, r.glimpsed, r.hasRuns = r.arena.takeFields(2*len(known)), nil, 0, 0, nil, 0, false
	if !hadRuns {
		r.format.ExpandRecord(r, r.text)
		return
	}
	for _, f := range known {
		if f.detail&run != 0 {
			r.format.ExpandRecord(r, r.arena.Commit(append(append(append(r.arena.Spare(), '{'), f.JSON()...), '}')))
		} else {
			r.AddDecoded(f.Key, f.Value)
			r.fields[len(r.fields)-1] = f
		}
	}
}
