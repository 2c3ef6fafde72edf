// Package labels makes the label sets of Prometheus and Loki: valid names, in order, each once.
package labels

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
)

// Label is one name and value.
type Label struct {
	Name, Value string
	// key is the name as it was given. Among labels of one name, the highest layer wins.
	key   string
	layer int
}

// Set gathers the labels of one event after another. The zero Set is empty.
type Set struct {
	labels []Label
	layer  int
	arena  value.Arena
}

// Reset empties the set, and expires all that it has returned.
func (s *Set) Reset() {
	s.labels, s.layer = s.labels[:0], 0
	s.arena.Reset()
}

// Override lets the labels that follow replace those so far.
func (s *Set) Override() { s.layer++ }

// Add adds a label, and borrows key and v. Null and the empty string add nothing.
func (s *Set) Add(key string, v value.Value) error {
	text := v.Str()
	switch kind := v.Kind(); {
	case kind >= value.KindBytes:
		return fmt.Errorf("the label %.100q must be a string, a number or a bool, not %s", key, kind)
	case kind != value.KindString && kind != value.KindNull:
		digits, err := json.Append(s.arena.Spare(), v, json.Style{}, codec.DefaultLimits())
		if err != nil {
			return fmt.Errorf("the label %.100q: %w", key, err)
		}
		text = s.arena.Commit(digits)
	}
	if text != "" {
		s.labels = append(s.labels, Label{s.name(key, false), text, key, s.layer})
	}
	return nil
}

// AddAll adds each field of a record, or nothing for null. what names it in errors.
func (s *Set) AddAll(what string, record value.Value) error {
	if record.IsNull() {
		return nil
	} else if record.Record() == nil {
		return fmt.Errorf("%s must be a record, not %s", what, record.Kind())
	}
	for _, f := range record.Record().Fields() {
		if err := s.Add(f.Key, f.Value); err != nil {
			return err
		}
	}
	return nil
}

// Sorted returns the labels by name. It fails if two keys of one layer have become the same name.
func (s *Set) Sorted() ([]Label, error) {
	slices.SortFunc(s.labels, func(a, b Label) int { return cmp.Or(strings.Compare(a.Name, b.Name), b.layer-a.layer) })
	kept := s.labels[:min(1, len(s.labels))]
	for _, l := range s.labels[len(kept):] {
		if last := &kept[len(kept)-1]; l.Name != last.Name {
			kept = append(kept, l)
		} else if l.layer == last.layer {
			return nil, fmt.Errorf("%.100q and %.100q would both be the label %.100s", last.key, l.key, l.Name)
		}
	}
	return kept, nil
}

// MetricName returns a valid name made of prefix and, if it is not empty, suffix.
func (s *Set) MetricName(prefix, suffix string) string {
	if suffix != "" {
		prefix = s.arena.Commit(append(append(append(s.arena.Spare(), prefix...), '_'), suffix...))
	}
	return s.name(prefix, true)
}

// name returns key with _ for each character that a name cannot have, and before a leading digit.
func (s *Set) name(key string, colons bool) string {
	invalid := func(r rune) bool {
		return (r|0x20 < 'a' || r|0x20 > 'z') && r != '_' && (r < '0' || r > '9') && (r != ':' || !colons)
	}
	valid := 0
	for valid < len(key) && !invalid(rune(key[valid])) {
		valid++
	}
	badStart := key == "" || key[0] >= '0' && key[0] <= '9'
	if valid == len(key) && !badStart {
		return key
	}
	name := s.arena.Spare()
	if badStart {
		name = append(name, '_')
	}
	for _, r := range key {
		if invalid(r) {
			r = '_'
		}
		name = append(name, byte(r))
	}
	return s.arena.Commit(name)
}
