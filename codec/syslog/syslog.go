// Package syslog reads and writes RFC 5424 and RFC 3164, and reads what devices make of them.
//
// The decoder never refuses a message. It tries RFC 5424's fixed header, and otherwise takes from
// the front, in turn and each only if it is there: Cisco's counters, a timestamp, a host and a tag.
// What it does not recognise stays in `msg`.
package syslog

import (
	"time"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/internal/wire"
	"temblor/codec/lines"
	"temblor/codec/value"
)

// Config holds the codec's settings.
type Config struct {
	Timezone       string `config:"timezone" doc:"The zone of timestamps that name none: UTC (default), Local, or a name such as Europe/Berlin."`
	KeepLineBreaks bool   `config:"keep_line_breaks" doc:"Write line breaks as they are, not as #012 and #015. Only for datagrams and octet counting."`
}

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	var c Config
	if err := config.Bind(settings, &c); err != nil {
		return nil, err
	}
	zone, err := time.LoadLocation(c.Timezone)
	if err != nil {
		return nil, config.Invalid("timezone", err.Error())
	}
	traits := lines.Traits("syslog")
	traits.OneFrame = oneMessage
	traits.NewSplitter = func() codec.Splitter { return &splitter{limits: limits} }
	return wire.Stateless(traits, limits, decoder{zone}.decode, encoder{zone, c.KeepLineBreaks}.write), nil
}

var (
	severities = [...]string{"emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"}
	facilities = [...]string{
		"kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp",
		"ntp", "audit", "alert", "clockd", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
	}
)

const (
	protocolIETF = "RFC5424"
	protocolBSD  = "RFC3164"
)
