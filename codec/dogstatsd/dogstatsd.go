// Package dogstatsd is Datadog's statsd. A line is a record with one key, `metric`, `event` or
// `service_check`, which holds its parts. The codec has no settings.
package dogstatsd

import (
	"temblor/codec"
	"temblor/codec/internal/sections"
	"temblor/codec/internal/wire"
	"temblor/codec/lines"
	"temblor/codec/value"
)

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	return wire.Fixed(settings, lines.Traits("dogstatsd"), limits, decode, write)
}

const (
	eventPrefix = "_e{"
	checkPrefix = "_sc|"
	// A service check is OK, warning, critical or unknown.
	lastStatus = 3
)

var (
	timestamp = sections.New("d:", "timestamp", sections.Seconds)
	hostname  = sections.New("h:", "hostname", sections.Word)
	tags      = sections.New("#", "tags", sections.Tags)
	container = sections.New("c:", "container_id", sections.Word)

	eventSections = sections.Table{
		timestamp, hostname, sections.New("k:", "aggregation_key", sections.Word), sections.New("p:", "priority", sections.Word),
		sections.New("s:", "source", sections.Word), sections.New("t:", "type", sections.Word), tags, container,
	}
	checkSections = sections.Table{timestamp, hostname, tags, sections.New("m:", "message", sections.Message), container}
)
