// Package aggregate holds the running state of aggregate functions.
//
// A [Table] has a column for each call in a select, and a row for each open window or pane. Numeric
// state lies in flat slices without pointers, so a million rows cost the collector nothing. Rows
// merge in arrival order, which is what chained and sliding windows are built from.
package aggregate

import (
	"fmt"
	"slices"

	"temblor/codec/value"
)

// Function describes one aggregate function.
type Function struct {
	// Name is the full path, such as "aggr::stats::mean".
	Name string
	Doc  string
	// Sampled means that the first argument is evaluated for each event.
	Sampled bool
	// Configurable means that a second, constant argument may follow.
	Configurable bool
	// Keeps means that the samples are kept whole.
	Keeps bool
	// Floats means that it accepts every number, and reads it as a float.
	Floats bool

	logged bool                      // its state grows, so a journal has the operations on it
	accept func(v value.Value) error // nil for anything
	column func(quantiles []quantile) column
}

// Functions returns every aggregate function.
func Functions() []Function {
	numeric := func(name, doc string, column func([]quantile) column) Function {
		return Function{Name: "aggr::stats::" + name, Doc: doc, Sampled: true, Floats: true, accept: acceptNumber, column: column}
	}
	keeping := func(name, doc string, column func([]quantile) column) Function {
		return Function{Name: "aggr::win::" + name, Doc: doc, Sampled: true, Keeps: true, column: column}
	}
	logged := func(f Function) Function {
		f.logged = true
		return f
	}
	return []Function{
		{Name: "aggr::stats::count", Doc: "The number of events.", column: plain[count]},
		numeric("sum", "The sum, as a float.", plain[sum]),
		numeric("min", "The least value, as a float.", plain[least]),
		numeric("max", "The greatest value, as a float.", plain[greatest]),
		numeric("mean", "The arithmetic mean.", plain[mean]),
		numeric("var", "The sample variance.", plain[variance]),
		numeric("stdev", "The sample standard deviation.", plain[deviation]),
		{
			Name: "aggr::stats::hdr", Doc: "Percentiles from an HDR histogram.",
			Sampled: true, Configurable: true, logged: true, accept: acceptHDR, column: newHDRColumn,
		},
		{
			Name: "aggr::stats::dds", Doc: "Percentiles from a DDSketch.",
			Sampled: true, Configurable: true, logged: true, accept: acceptDDS, column: newDDSColumn,
		},
		keeping("first", "The first value.", plain[first]),
		keeping("last", "The last value.", plain[last]),
		logged(keeping("collect_flattened", "Every value, in one array.", plain[list])),
		logged(keeping("collect_nested", "Every value, in an array for each window of a chain.", newNestedColumn)),
	}
}

// Lookup finds a function by its full path.
func Lookup(name string) (Function, bool) {
	all := Functions()
	if i := slices.IndexFunc(all, func(f Function) bool { return f.Name == name }); i >= 0 {
		return all[i], true
	}
	return Function{}, false
}

// Call is one use of a function. It is immutable.
type Call struct {
	Function
	quantiles []quantile
}

// Call binds the function to its constant second argument, which is null if there is none.
func (f Function) Call(setting value.Value) (Call, error) {
	if !f.Configurable {
		return Call{Function: f}, nil
	}
	quantiles, err := readQuantiles(setting)
	return Call{f, quantiles}, err
}

// Accept says why a sample cannot be added, so that an event is added to all columns or to none.
func (c *Call) Accept(sample value.Value) error {
	if c.accept == nil {
		return nil
	}
	if err := c.accept(sample); err != nil {
		return fmt.Errorf("`%s` %w", c.Name, err)
	}
	return nil
}

func acceptNumber(v value.Value) error {
	if !v.IsNumber() {
		return fmt.Errorf("needs a number, found %s", v.Kind())
	}
	return nil
}
