package endpoint

import (
	"fmt"
	"strings"
	"sync"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/pipeline/connector"
)

const anyMedia = "*/*"

// usualMedia pairs media types with codecs. A codec is labelled with the first type that it has.
var usualMedia = [...]struct{ media, codec string }{
	{"application/json", "json"}, {"application/x-ndjson", "json"}, {"application/yaml", "yaml"}, {"text/csv", "csv"},
	{"text/plain", "string"}, {"text/html", "string"}, {"text/syslog", "syslog"}, {"application/msgpack", "msgpack"},
	{"application/x-msgpack", "msgpack"}, {"application/vnd.msgpack", "msgpack"}, {"application/octet-stream", "binary"},
}

// MediaTypes chooses an HTTP connector's codec by Content-Type: the one that `mime_mapping` gives
// that type or */*; else the connector's own, if the user set it; else the usual one for the type;
// else the connector's default, JSON. It is safe for concurrent use.
type MediaTypes struct {
	// formats are made when first needed. A missing one is the connector's own.
	formats map[string]func() (*connector.Format, error)
	// label is the Content-Type for a body that was given none.
	label string
}

// NewMediaTypes checks a `mime_mapping` setting, which may be nil.
func NewMediaTypes(mapping map[string]config.Named, env *connector.Env) (*MediaTypes, error) {
	m := &MediaTypes{formats: map[string]func() (*connector.Format, error){}}
	fallback, mapsAll := mapping[anyMedia]
	if !mapsAll {
		fallback.Name = env.Codec
	}
	if fallback.Name == "" {
		fallback.Name = "json"
		for _, usual := range usualMedia {
			if usual.codec != fallback.Name {
				m.formats[usual.media] = sync.OnceValues(func() (*connector.Format, error) { return env.NewFormat(config.Named{Name: usual.codec}) })
			}
		}
	}
	m.label = labelOf(fallback.Name)
	for media, named := range mapping {
		format, err := env.NewFormat(named)
		if err != nil {
			return nil, config.Under(err, media)
		}
		m.formats[essence(media)] = func() (*connector.Format, error) { return format, nil }
	}
	return m, nil
}

func labelOf(codecName string) string {
	for _, usual := range usualMedia {
		if usual.codec == strings.TrimSuffix(codecName, "-sorted") {
			return usual.media
		}
	}
	switch codecName {
	case "influx", "statsd", "dogstatsd", "graphite-plaintext", "logfmt":
		return "text/plain"
	default:
		return "application/octet-stream"
	}
}

func essence(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

// Format returns the format of a body, or nil for the connector's own.
func (m *MediaTypes) Format(contentType string) (*connector.Format, error) {
	for _, media := range [...]string{essence(contentType), anyMedia} {
		if format, known := m.formats[media]; known {
			return format()
		}
	}
	return nil, nil
}

// Encoders is one worker's encoders, for a connector.EncoderPicker.
type Encoders struct {
	media *MediaTypes
	made  map[*connector.Format]codec.Encoder
}

// NewEncoders returns an empty set.
func (m *MediaTypes) NewEncoders() *Encoders {
	return &Encoders{m, map[*connector.Format]codec.Encoder{}}
}

// Pick returns the encoder for a Content-Type, or nil for the connector's own, and the Content-Type
// to send, which differs only if the one given is "".
func (e *Encoders) Pick(contentType string) (codec.Encoder, string, error) {
	format, err := e.media.Format(contentType)
	if contentType == "" {
		contentType = e.media.label
	}
	if format == nil || err != nil {
		return nil, contentType, err
	}
	if e.made[format] == nil {
		e.made[format] = format.Codec.NewEncoder()
	}
	return e.made[format], contentType, nil
}

// EachHeader visits the HTTP headers in a record, or in null. A header is a string, an integer, a
// boolean or an array of those. It refuses what could not be sent, and never quotes a value.
func EachHeader(headers value.Value, visit func(name, content string)) error {
	if headers.IsNull() {
		return nil
	}
	if headers.Record() == nil {
		return config.Expected("a record", headers)
	}
	for _, field := range headers.Record().Fields() {
		if field.Key == "" || strings.ContainsFunc(field.Key, func(r rune) bool {
			return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
		}) {
			return fmt.Errorf("%q is not a header's name", field.Key)
		}
		contents := []value.Value{field.Value}
		if field.Value.Array() != nil {
			contents = field.Value.Array().Items()
		}
		for _, content := range contents {
			text, valid := headerText(content)
			if !valid {
				return fmt.Errorf("the header %s must be an integer, a boolean or a string without control characters", field.Key)
			}
			visit(field.Key, text)
		}
	}
	return nil
}

func headerText(v value.Value) (text string, valid bool) {
	switch v.Kind() {
	case value.KindString:
		return v.Str(), !strings.ContainsFunc(v.Str(), func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
	case value.KindInt:
		return fmt.Sprint(v.Int()), true
	case value.KindBool:
		return fmt.Sprint(v.Bool()), true
	default:
		return "", false
	}
}
