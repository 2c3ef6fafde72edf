package aggregate

import (
	"slices"

	"temblor/codec/value"
	"temblor/pipeline/journal"
)

// The rows of a sliding window share most of their lists, so a snapshot numbers each pair and each
// run of items as it writes them, and afterwards writes only the number.

// saving is one Save of a table.
type saving struct {
	*journal.Writer
	pairs map[*[2]list]int
	runs  map[run]int
}

type run struct {
	first  *value.Value
	length int
}

// restoring is one Restore of a table.
type restoring struct {
	*journal.Reader
	pairs     []*[2]list
	runs      [][]value.Value
	collected *int
}

// Save writes the pairs that are new, inner ones first, and then the list itself.
func (l *list) Save(s *saving) {
	if s.pairs == nil {
		s.pairs, s.runs = map[*[2]list]int{nil: 0}, map[run]int{}
	}
	for pending := []*[2]list{l.merged}; len(pending) > 0; {
		top := pending[len(pending)-1]
		switch {
		case s.knows(top):
			pending = pending[:len(pending)-1]
		case !s.knows(top[0].merged) || !s.knows(top[1].merged):
			pending = append(pending, top[0].merged, top[1].merged)
		default:
			s.Bool(true)
			s.list(&top[0])
			s.list(&top[1])
			s.pairs[top] = len(s.pairs)
		}
	}
	s.Bool(false)
	s.list(l)
}

func (s *saving) knows(pair *[2]list) bool {
	_, known := s.pairs[pair]
	return known
}

func (s *saving) list(l *list) {
	if s.Index(s.pairs[l.merged]); len(l.items) == 0 {
		s.Index(0)
		return
	}
	items := run{&l.items[0], len(l.items)}
	number, known := s.runs[items]
	if !known {
		number = len(s.runs) + 1
		s.runs[items] = number
	}
	if s.Index(number); !known {
		s.Values(l.items)
	}
}

func (l *list) Restore(s *restoring) {
	for s.Bool() {
		pair := &[2]list{s.list(), s.list()}
		s.Require(pair[0].length > 0 && pair[1].length > 0)
		s.pairs = append(s.pairs, pair)
	}
	*l = s.list()
}

func (s *restoring) list() (l list) {
	if number := s.Index(len(s.pairs) + 1); number > 0 {
		l.merged = s.pairs[number-1]
		l.length = l.merged[0].length + l.merged[1].length
	}
	number := s.Index(len(s.runs) + 2)
	if number > len(s.runs) {
		var items []value.Value
		s.Each(func() { items = append(items, s.Value()) })
		s.runs, *s.collected = append(s.runs, slices.Clip(items)), *s.collected+len(items)
	}
	if number > 0 {
		l.items = s.runs[number-1]
		l.length += len(l.items)
	}
	s.Require(l.length <= *s.collected)
	return l
}
