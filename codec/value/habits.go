package value

// Habits is what a decoder has learned of how its records are read, so that it can leave out the
// members that nobody reads. Such a record answers for the keys that were asked for before; anything
// else makes it expand from its source, so only speed depends on the guess. The zero Habits expects
// no reads.
type Habits struct {
	read KeyClasses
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

func (h *Habits) expanded() {
	if h.debt += expansionCost; h.debt > mostDebt {
		h.debt, h.whole = 0, wholeSpell
	}
}

// SetGlimpsed says that a decoder has added just the members in the classes that h wanted.
// The record needs a source.
func (r *Record) SetGlimpsed(h *Habits, wanted KeyClasses) {
	r.pending, r.habits, r.glimpsed = true, h, wanted
}
