// Package catalog names the codecs.
package catalog

import (
	"maps"
	"slices"

	"temblor/codec"
	"temblor/codec/binary"
	"temblor/codec/config"
	"temblor/codec/influx"
	"temblor/codec/json"
	"temblor/codec/null"
	"temblor/codec/text"
	"temblor/codec/value"
)

var codecs = map[string]func(settings value.Value, limits codec.Limits) (codec.Codec, error){
	"binary":      binary.New,
	"influx":      influx.New,
	"json":        json.New,
	"json-sorted": json.NewSorted,
	"null":        null.New,
	"string":      text.New,
}

// New returns the codec that named describes. The error is a *config.Error, placed relative to named.
func New(named config.Named, limits codec.Limits) (codec.Codec, error) {
	build, known := codecs[named.Name]
	if !known {
		return nil, config.OneOf("codec", named.Name, Names()...)
	}
	built, err := build(named.Config, limits)
	return built, config.Under(err, "config")
}

// Names returns the names of the codecs, sorted.
func Names() []string { return slices.Sorted(maps.Keys(codecs)) }
