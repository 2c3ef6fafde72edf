// Package natsclient turns the settings that every NATS client has into a connection.
//
// [Settings.Check] touches nothing outside; [Settings.Load] reads the certificates and secrets.
package natsclient

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
)

// Settings are those of every NATS client.
type Settings struct {
	Servers     Servers            `config:"url|urls|hosts" doc:"A server, or a list of a cluster's servers, as host:port, nats:// or tls://. Loopback unless set."`
	TLS         endpoint.ClientTLS `config:"tls" doc:"Connect with TLS: true, or a record of settings."`
	Credentials string             `config:"credentials" doc:"The path of a .creds file, with a user's JWT and seed."`
	Token       endpoint.Secret    `config:"token" doc:"The token to log in with."`
	Username    endpoint.Secret    `config:"username" doc:"The user to log in as."`
	Password    endpoint.Secret    `config:"password" doc:"That user's password."`
}

// Servers is the `url` setting: a string, which may have commas, or a list.
type Servers []endpoint.Address

// Bind implements config.Binder.
func (s *Servers) Bind(v value.Value) (err error) {
	*s, err = endpoint.ParseAddresses(v, nats.DefaultPort)
	for i := range *s {
		address := &(*s)[i]
		if address.Scheme == "" {
			address.Scheme = "nats"
		}
		if err := config.OneOf("scheme", address.Scheme, "nats", "tls"); err != nil {
			return err
		}
	}
	return err
}

// String returns the URLs as nats.Connect takes them. They hold no secret.
func (s Servers) String() string {
	if len(s) == 0 {
		return nats.DefaultURL
	}
	urls := make([]string, len(s))
	for i, address := range s {
		urls[i] = address.Scheme + "://" + address.String()
	}
	return strings.Join(urls, ",")
}

// Check finds settings that contradict each other. Its errors are *config.Error.
func (s Settings) Check() error {
	for _, server := range s.Servers {
		if server.Scheme == "tls" && s.TLS.Off {
			return config.Invalid("tls", "it is false, but a URL begins with tls://")
		}
	}
	switch {
	case s.Password.IsSet() && !s.Username.IsSet():
		return config.Invalid("password", "it needs a `username`")
	case s.Token.IsSet() && (s.Username.IsSet() || s.Credentials != ""):
		return config.Invalid("token", "give one of `token`, `username` and `credentials`")
	case s.Username.IsSet() && s.Credentials != "":
		return config.Invalid("credentials", "give one of `token`, `username` and `credentials`")
	}
	return nil
}

// Load reads the certificates and secrets, and returns the options for nats.Connect(s.Servers.String(), ...).
// That call then does not fail for want of a server: the connection is made, and made again, for
// ever and at the given pace, even if its credentials are refused.
func (s Settings) Load(name string, pace connector.Reconnect) ([]nats.Option, error) {
	options := []nats.Option{
		nats.Name(name), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(20 * time.Second),
		nats.CustomReconnectDelay(func(attempts int) time.Duration {
			return pace.Delay(min(max(attempts, 1), math.MaxInt8), rand.Float64())
		}),
	}
	secure, err := s.TLS.Load()
	if err != nil {
		return nil, err
	}
	if secure != nil {
		options = append(options, nats.Secure(secure))
	}
	token, noToken := s.Token.Reveal()
	user, noUser := s.Username.Reveal()
	password, noPassword := s.Password.Reveal()
	if err := errors.Join(noToken, noUser, noPassword); err != nil {
		return nil, err
	}
	if s.Credentials != "" {
		if _, err := os.Stat(s.Credentials); err != nil {
			return nil, fmt.Errorf("loading `credentials`: %w", err)
		}
		options = append(options, nats.UserCredentials(s.Credentials))
	}
	return append(options, nats.Token(token), nats.UserInfo(user, password)), nil
}
