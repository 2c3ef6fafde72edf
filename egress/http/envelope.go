package http

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"temblor/codec"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
	"temblor/pipeline/event"
)

// envelope is what an event says of its request. Encoded, it is a number that keeps requests apart, or 0
// in a batch; the first three fields, each after its length; and then the headers. An empty one says nothing.
type envelope struct {
	method, url, correlation string
	headers                  string // a line "name:value" each
}

// openEnvelope copies what it reads, since net/http may hold on to it.
func openEnvelope(encoded []byte) (e envelope) {
	if len(encoded) == 0 {
		return e
	}
	_, width := binary.Uvarint(encoded)
	rest := string(encoded[width:])
	for _, field := range [...]*string{&e.method, &e.url, &e.correlation} {
		length, width := binary.Uvarint(value.View(rest))
		*field, rest = rest[width:width+int(length)], rest[width+int(length):]
	}
	e.headers = rest
	return e
}

func (e envelope) header() http.Header {
	header := http.Header{}
	for line := range strings.Lines(e.headers) {
		name, content, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		if name = http.CanonicalHeaderKey(name); !managed(name) && name != "Connection" {
			header.Add(name, content)
		}
	}
	return header
}

// addresser makes envelopes, and picks the codec for each event.
type addresser struct {
	*client
	own, correlation value.Key
	encoders         *endpoint.Encoders
	encoder          codec.Encoder
	correlator       codec.Encoder
	scratch          []byte
	checkedURL       string
}

func (c *client) newAddresser() connector.Addresser {
	return &addresser{
		client: c, own: value.NewKey(clientKind), correlation: value.NewKey("correlation"),
		encoders: c.media.NewEncoders(), correlator: c.correlations.NewEncoder(),
	}
}

// Encoder implements connector.EncoderPicker.
func (a *addresser) Encoder() codec.Encoder { return a.encoder }

// Address implements connector.Addresser.
func (a *addresser) Address(dst []byte, _ string, _ *event.Context, e *event.Event) (_ []byte, err error) {
	var own, correlation value.Value
	if meta := e.Meta.Record(); meta != nil {
		if own, _ = meta.Find(&a.own); a.env.Reads {
			correlation, _ = meta.Find(&a.correlation)
		}
	}
	if a.Batch != nil && own.IsNull() && correlation.IsNull() && len(a.URL) > 0 {
		return dst, nil
	}
	var number uint64
	if a.Batch == nil {
		number = a.numbered.Add(1)
	}
	request, _ := own.Get("request")
	method, target, err := a.route(request)
	if err != nil {
		return dst, err
	}
	if a.scratch = a.scratch[:0]; !correlation.IsNull() {
		if a.scratch, err = a.correlator.Encode(a.scratch, correlation); err != nil {
			return dst, fmt.Errorf("`$correlation`: %w", err)
		}
	}
	dst = binary.AppendUvarint(dst, number)
	for _, field := range [...]string{method, target, value.Borrow(a.scratch)} {
		dst = append(binary.AppendUvarint(dst, uint64(len(field))), field...)
	}
	return a.appendHeaders(dst, request)
}

func (a *addresser) appendHeaders(dst []byte, request value.Value) (_ []byte, err error) {
	contentType := a.contentType
	add := func(name, content string) { dst = append(append(append(append(dst, name...), ':'), content...), '\n') }
	headers, _ := request.Get("headers")
	err = endpoint.EachHeader(headers, func(name, content string) {
		if strings.EqualFold(name, "Content-Type") {
			contentType = content
		} else {
			add(name, content)
		}
	})
	if err != nil {
		return dst, fmt.Errorf("`$http_client.request.headers`: %w", err)
	}
	if a.Batch == nil {
		a.encoder, contentType, err = a.encoders.Pick(contentType)
	}
	add("Content-Type", contentType)
	return dst, err
}

var errNoURL = errors.New("there is no `url` setting, and `$http_client.request.url` is not a whole URL")

// route returns the method and URL that an event asks for, or "".
func (a *addresser) route(request value.Value) (method, target string, err error) {
	m, _ := request.Get("method")
	if !m.IsNull() && !validMethod(m.Str()) {
		return "", "", errors.New("`$http_client.request.method` must be a word such as \"PUT\"")
	}
	u, _ := request.Get("url")
	if u.IsNull() && len(a.URL) == 0 {
		return "", "", errNoURL
	}
	if !u.IsNull() && (u.Str() != a.checkedURL || u.Str() == "") {
		if _, err := a.parseURL(u.Str()); err != nil {
			return "", "", err
		}
		a.checkedURL = strings.Clone(u.Str())
	}
	return m.Str(), u.Str(), nil
}

var errEventURL = errors.New("`$http_client.request.url` must be an http:// or https:// URL with an ASCII host, or a path that begins with /")

// parseURL refuses whatever net/http would, as that would look like a fault worth retrying.
func (c *client) parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil {
		return nil, errEventURL
	}
	u.RawQuery = escapeSpaces(u.RawQuery)
	if u.Scheme == "" && u.Host == "" && u.User == nil && strings.HasPrefix(text, "/") {
		if len(c.URL) == 0 {
			return nil, errNoURL
		}
		return u, nil
	}
	port, err := strconv.ParseUint(portOf(u), 10, 16)
	if err != nil || port == 0 || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
		strings.ContainsFunc(u.Host, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"<>`, r) }) {
		return nil, errEventURL
	}
	return u, nil
}
