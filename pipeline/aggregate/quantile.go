package aggregate

import (
	"errors"
	"strconv"
	"strings"

	"temblor/codec/value"
)

// quantile is one key of a sketch's `percentiles`.
type quantile struct {
	name string
	at   float64
}

var errQuantiles = errors.New(`the percentiles must be an array of strings from "0" to "1", such as ["0.5", "0.99"]`)

func readQuantiles(setting value.Value) ([]quantile, error) {
	names := []string{"0.5", "0.9", "0.95", "0.99", "0.999", "0.9999", "0.99999"}
	if !setting.IsNull() {
		if setting.Array() == nil {
			return nil, errQuantiles
		}
		names = nil
		for _, item := range setting.Array().Items() {
			names = append(names, strings.Clone(item.Str()))
		}
	}
	quantiles := make([]quantile, len(names))
	for i, name := range names {
		at, err := strconv.ParseFloat(name, 64)
		if inRange := at >= 0 && at <= 1; err != nil || !inRange {
			return nil, errQuantiles
		}
		quantiles[i] = quantile{name, at}
	}
	return quantiles, nil
}

func percentiles(arena *value.Arena, quantiles []quantile, valueAt func(q float64) value.Value) value.Value {
	record := arena.NewRecord(len(quantiles))
	for _, q := range quantiles {
		record.Set(q.name, valueAt(q.at))
	}
	return record.Value()
}

// A sketch takes kilobytes, so a row keeps this many bare samples before it makes one.
const maxBareSamples = 256
