// Package catalog names the codecs.
package catalog

import (
	"maps"
	"slices"

	"temblor/codec"
	"temblor/codec/binary"
	"temblor/codec/binflux"
	"temblor/codec/config"
	"temblor/codec/csv"
	"temblor/codec/dogstatsd"
	"temblor/codec/graphite"
	"temblor/codec/influx"
	"temblor/codec/json"
	"temblor/codec/logfmt"
	"temblor/codec/msgpack"
	"temblor/codec/null"
	"temblor/codec/statsd"
	"temblor/codec/syslog"
	"temblor/codec/text"
	"temblor/codec/value"
	"temblor/codec/yaml"
)

var codecs = map[string]func(settings value.Value, limits codec.Limits) (codec.Codec, error){
	"binary":             binary.New,
	"binflux":            binflux.New,
	"csv":                csv.New,
	"dogstatsd":          dogstatsd.New,
	"graphite-plaintext": graphite.New,
	"influx":             influx.New,
	"json":               json.New,
	"json-sorted":        json.NewSorted,
	"logfmt":             logfmt.New,
	"msgpack":            msgpack.New,
	"null":               null.New,
	"statsd":             statsd.New,
	"string":             text.New,
	"syslog":             syslog.New,
	"yaml":               yaml.New,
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
