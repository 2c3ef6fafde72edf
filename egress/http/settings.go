package http

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/pipeline/connector/endpoint"
)

const mostConcurrency = 1024

// Settings are those of every sink over HTTP.
type Settings struct {
	Auth        endpoint.Auth      `config:"auth" doc:"The credentials to send."`
	Headers     Headers            `config:"headers" doc:"Headers for every request. Each is a string, a secret, or an array of those."`
	TLS         endpoint.ClientTLS `config:"tls" doc:"TLS settings for an https:// URL."`
	Timeout     time.Duration      `config:"timeout" doc:"How long one attempt may take."`
	Concurrency int                `config:"concurrency" doc:"How many requests may be under way. Only 1 keeps events in order."`
	Compression string             `config:"compression" doc:"The encoding of request bodies: none, gzip or zstd."`
	Level       *int               `config:"compression_level" doc:"The level of that compression."`
	OnStatus    map[string]string  `config:"on_status" doc:"What a status means, where the usual meaning will not do: deliver, retry or reject, as in {\"409\": \"deliver\"}."`
}

// DefaultSettings returns the defaults.
func DefaultSettings() Settings {
	return Settings{Timeout: time.Minute, Concurrency: 4, Compression: "none"}
}

func (s Settings) check() error {
	if s.Timeout <= 0 {
		return config.Invalid("timeout", "it must be more than 0")
	}
	if s.Concurrency < 1 || s.Concurrency > mostConcurrency {
		return config.Invalid("concurrency", fmt.Sprint("it must be from 1 to ", mostConcurrency))
	}
	for status, meaning := range s.OnStatus {
		if code, err := strconv.Atoi(status); err != nil || len(status) != 3 || code < 200 || code > 599 {
			return &config.Error{Path: []string{"on_status", status}, AtKey: true, Message: "a status is a number from 200 to 599"}
		}
		if err := config.OneOf("meaning", meaning, "deliver", "retry", "reject"); err != nil {
			return config.Under(err, "on_status", status)
		}
	}
	return nil
}

// Headers is the `headers` setting.
type Headers []header

type header struct {
	name string // canonical
	// Either the text was written out, or it is a secret.
	text   string
	secret endpoint.Secret
}

// Bind implements config.Binder.
func (h *Headers) Bind(v value.Value) error {
	if v.Record() == nil {
		return config.Expected("a record", v)
	}
	*h = nil
	for _, field := range v.Record().Fields() {
		contents := []value.Value{field.Value}
		if field.Value.Array() != nil {
			contents = field.Value.Array().Items()
		}
		for _, content := range contents {
			made := header{name: http.CanonicalHeaderKey(strings.Clone(field.Key))}
			var err error
			if content.Record() != nil {
				err, content = made.secret.Bind(content), value.String("")
			}
			var invalid error
			made.text, invalid = checkHeader(made.name, content)
			if err = cmp.Or(err, invalid); err != nil {
				return config.Under(err, field.Key)
			}
			*h = append(*h, made)
		}
	}
	return nil
}

func checkHeader(name string, content value.Value) (text string, err error) {
	one := (*value.Arena)(nil).NewRecord(1)
	one.Set(name, content)
	err = endpoint.EachHeader(one.Value(), func(_, content string) { text = strings.Clone(content) })
	if err == nil && managed(name) && name != "Host" {
		err = errors.New("the client sets this header itself")
	}
	return text, err
}

func (h header) reveal() (string, error) {
	if !h.secret.IsSet() {
		return h.text, nil
	}
	text, err := h.secret.Reveal()
	if err != nil {
		return "", fmt.Errorf("the header %s: %w", h.name, err)
	}
	return checkHeader(h.name, value.String(text))
}

// credential reports whether the header is plainly one.
func (h header) credential() bool {
	return h.secret.IsSet() || h.name == "Cookie" || strings.HasSuffix(h.name, "Authorization")
}

// harmless reports whether a header may be shown, and sent to any host.
func harmless(name string) bool {
	switch name {
	case "Accept", "Accept-Encoding", "Content-Type", "Content-Encoding", "Transfer-Encoding", "User-Agent":
		return true
	}
	return false
}

// managed reports whether a header is about the connection rather than the request.
func managed(name string) bool {
	switch name {
	case "Host", "Content-Length", "Upgrade", "Te", "Trailer":
		return true
	}
	return false
}
