package stdlib

import (
	"slices"
	"strings"

	"temblor/codec/value"
)

// texts declares string constants from names and values in turn.
func texts(namesAndValues ...string) (constants []Constant) {
	for pair := range slices.Chunk(namesAndValues, 2) {
		constants = append(constants, Constant{Name: pair[0], Value: value.Freeze(value.String(pair[1]))})
	}
	return constants
}

// numbered declares the given names as 0, step, twice step and so on.
func numbered(step int, names string) (constants []Constant) {
	for i, name := range strings.Fields(names) {
		constants = append(constants, Constant{Name: name, Value: integer(i * step)})
	}
	return constants
}

// withLowerCase adds each constant under the name that it had in Tremor 0.12.
func (m Module) withLowerCase() Module {
	m.Doc += " Each constant also has its name in lower case."
	for _, c := range m.Constants {
		m.Constants = append(m.Constants, Constant{Name: strings.ToLower(c.Name), Value: c.Value})
	}
	return m
}
