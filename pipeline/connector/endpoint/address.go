// Package endpoint holds the settings that listeners and clients have in common: addresses, socket
// options, TLS, secrets and authentication.
//
// Binding a setting checks its form and touches nothing outside. Files and the environment are read
// only by Load, Reveal and Header, which a connector calls when it is opened. The zero value of
// every type is its default, and no error or String method shows a secret.
package endpoint

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"temblor/codec/config"
	"temblor/codec/value"
)

// loopback stands in for a missing host, so that nothing is exposed to a network by accident.
const loopback = "127.0.0.1"

// Address is a host and port, written "host:1", "scheme://host:1", ":1" or "host". Without a host it
// is loopback. Without a port it keeps the one that it held before binding, which is the default.
type Address struct {
	// Scheme is in lower case, and "" if none was written.
	Scheme string
	Host   string
	Port   int
}

// Bind implements config.Binder.
func (a *Address) Bind(v value.Value) error {
	u, err := parseURL(v)
	if err != nil {
		return err
	}
	if u.User != nil {
		return errors.New("this address takes no user name or password")
	}
	a.Scheme, a.Host = u.Scheme, u.Hostname()
	if u.Port() != "" {
		a.Port, _ = strconv.Atoi(u.Port())
	}
	return nil
}

// ParseAddresses reads a cluster's addresses: a string, which may have commas, or a list of those.
// One without a port gets the port given.
func ParseAddresses(v value.Value, port int) (addresses []Address, err error) {
	names := []string{v.Str()}
	if v.Kind() != value.KindString {
		if err := config.Bind(v, &names); err != nil {
			return nil, err
		}
	}
	for name := range strings.SplitSeq(strings.Join(names, ","), ",") {
		address := Address{Port: port}
		if err := address.Bind(value.String(strings.TrimSpace(name))); err != nil {
			return nil, err
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

// String returns host:port.
func (a Address) String() string {
	return net.JoinHostPort(cmp.Or(a.Host, loopback), strconv.Itoa(a.Port))
}

// parseURL reads a URL whose scheme and host are optional. Its errors never quote the text.
func parseURL(v value.Value) (*url.URL, error) {
	if v.Kind() != value.KindString {
		return nil, config.Expected(`an address such as "localhost:4242"`, v)
	}
	text := strings.Clone(v.Str())
	if text == "" {
		return nil, errors.New("the address is empty")
	}
	if scheme, _, found := strings.Cut(text, "://"); !found || strings.ContainsAny(scheme, ":/?") {
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return nil, &config.Error{Message: "this is not a valid address", Hint: `write "host:port", with a number for the port`}
	}
	if strings.Contains(u.Hostname(), ":") && !strings.HasPrefix(u.Host, "[") {
		return nil, &config.Error{Message: "an IPv6 address needs brackets", Hint: `write "[::1]:4242"`}
	}
	if port := u.Port(); port != "" {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return nil, errors.New("the port must be from 0 to 65535")
		}
	}
	if u.Hostname() == "" {
		u.Host = loopback + u.Host
	}
	return u, nil
}

// URL is where a client sends HTTP or WebSocket requests. Without a scheme it is http.
type URL struct{ parsed *url.URL }

// ParseURL reads a URL that is not a setting, such as one in an event's metadata.
func ParseURL(text string) (URL, error) {
	var u URL
	err := u.Bind(value.String(text))
	return u, err
}

// Bind implements config.Binder. Its caller checks the scheme, with RequireScheme.
func (u *URL) Bind(v value.Value) error {
	parsed, err := parseURL(v)
	if err != nil {
		return err
	}
	parsed.Scheme = cmp.Or(parsed.Scheme, "http")
	u.parsed = parsed
	return nil
}

// IsSet reports whether a URL was given.
func (u URL) IsSet() bool { return u.parsed != nil }

// RequireScheme checks that the URL, if it is set, has one of the given schemes.
func (u URL) RequireScheme(schemes ...string) error {
	if u.parsed == nil {
		return nil
	}
	return config.OneOf("scheme", u.parsed.Scheme, schemes...)
}

// Reveal returns a copy of the whole URL, secrets included, for making requests. It is nil if not set.
func (u URL) Reveal() *url.URL {
	if u.parsed == nil {
		return nil
	}
	return new(*u.parsed)
}

// String returns the URL without its credentials or the values in its query.
func (u URL) String() string {
	if u.parsed == nil {
		return ""
	}
	shown := url.URL{Scheme: u.parsed.Scheme, Host: u.parsed.Host, Path: u.parsed.Path, RawPath: u.parsed.RawPath}
	var parameters []string
	for parameter := range strings.SplitSeq(u.parsed.RawQuery, "&") {
		if key, _, found := strings.Cut(parameter, "="); found {
			parameters = append(parameters, key+"="+redacted)
		} else if parameter != "" {
			parameters = append(parameters, redacted)
		}
	}
	shown.RawQuery = strings.Join(slices.Compact(parameters), "&")
	return shown.String()
}

// WithoutURL strips from an error of net/http or net/url the URL that it quotes, query and all.
func WithoutURL(err error) error {
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err
	}
	return err
}
