package config

import (
	"iter"
	"reflect"
)

// Describe yields each setting of a configuration struct, in order, with the value that it holds.
func Describe(of reflect.Value) iter.Seq2[Setting, reflect.Value] {
	return func(yield func(Setting, reflect.Value) bool) {
		for _, s := range settingsOf(of.Type()) {
			if !yield(s, of.FieldByIndex(s.index)) {
				return
			}
		}
	}
}
