package json

import "temblor/codec/value"

// ending is what is known of one whole layout.
type ending struct {
	members  []member
	distinct bool // no key occurs twice
	// plan is the wanted members, and if runs is set, the runs of others between them, with no class.
	plan          []member
	wanted        value.KeyClasses
	runs, planned bool
}

// member is a top-level member of a layout.
type member struct {
	class             value.KeyClasses
	keySize           int
	start, value, end place
}

// place is an offset from where a layout's nth step began.
type place struct{ n, offset uint16 }

func (l *layouts) at(p place) int { return int(l.starts[p.n%maxLayout]) + int(p.offset) }

func (e *ending) replan(wanted value.KeyClasses, runs bool) {
	e.plan, e.wanted, e.runs, e.planned = e.plan[:0], wanted, runs, true
	for _, m := range e.members {
		m.class &= wanted
		if last := len(e.plan) - 1; m.class == 0 && runs && last >= 0 && e.plan[last].class == 0 {
			e.plan[last].end = m.end
		} else if m.class != 0 || runs {
			e.plan = append(e.plan, m)
		}
	}
}

// build adds the wanted members of the document that has just matched. plain says that none of its
// strings has an escape.
func (l *layouts) build(s *scanner, e *ending, r *value.Record, wanted value.KeyClasses, plain, compact bool) {
	if runs := compact && s.memory.habits.WantsRuns(); e.wanted != wanted || e.runs != runs || !e.planned {
		e.replan(wanted, runs)
	}
	text := s.text
	for i := range e.plan {
		m := &e.plan[i]
		start, end := l.at(m.start), l.at(m.end)
		key := text[start+1 : start+1+m.keySize]
		if m.class == 0 {
			r.AddRun(key, end-start)
			continue
		}
		var v value.Value
		switch from := l.at(m.value); {
		case text[from] == '"' && plain:
			v = value.PlainString(text[from+1 : end-1])
		case text[from] == '{':
			v = s.arena.LazyRecord(value.Source{Text: text[from:end], Format: s.format, Verbatim: compact})
		case text[from] == '[':
			v = s.arena.LazyArray(value.Source{Text: text[from:end], Format: s.format, Verbatim: compact})
		default:
			v, _ = s.value(from, 1, true)
		}
		if !compact {
			end = start
		}
		r.AddMember(key, m.class, v, end-start)
	}
	if e.distinct {
		r.SetDistinct()
	}
}
