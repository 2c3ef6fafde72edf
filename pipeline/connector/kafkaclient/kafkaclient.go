// Package kafkaclient turns the settings that every Kafka client has into options for franz-go.
//
// [Settings.Plan] checks them and touches nothing outside; [Plan.Load] reads the certificates and
// secrets. librdkafka's option names are translated where franz-go has the same thing, passed over
// where they only tune librdkafka's own workings, and otherwise refused.
package kafkaclient

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/pipeline/connector/endpoint"
)

const defaultPort = 9092

// Settings are those of every Kafka client.
type Settings struct {
	Brokers Brokers            `config:"brokers,required" doc:"Brokers to ask for the rest of the cluster, as host:port."`
	TLS     endpoint.ClientTLS `config:"tls" doc:"Connect with TLS: true, or a record of settings."`
	SASL    *SASL              `config:"sasl" doc:"The credentials to log in with."`
	Options Options            `config:"rdkafka_options" doc:"Settings by librdkafka's names. One that cannot be honoured is an error."`
}

// SASL is the `sasl` setting.
type SASL struct {
	Mechanism string          `config:"mechanism,required" doc:"PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."`
	Username  endpoint.Secret `config:"username,required" doc:"The user's name."`
	Password  endpoint.Secret `config:"password,required" doc:"The password."`
}

// Brokers is the `brokers` setting: a list, or a string with commas. Each has its port.
type Brokers []endpoint.Address

// Bind implements config.Binder.
func (b *Brokers) Bind(v value.Value) (err error) {
	*b, err = endpoint.ParseAddresses(v, defaultPort)
	for _, address := range *b {
		if address.Scheme != "" && address.Scheme != "kafka" && address.Scheme != "plaintext" {
			return errors.New("a broker is host:port, without a scheme; `tls` and `sasl` say how to connect")
		}
	}
	return err
}

func (b Brokers) names() (names []string) {
	for _, address := range b {
		names = append(names, address.String())
	}
	return names
}

// String returns the brokers, for logs.
func (b Brokers) String() string { return strings.Join(b.names(), ",") }

// Plan is settings that have been checked.
type Plan struct {
	brokers  Brokers
	tls      endpoint.ClientTLS
	sasl     SASL
	protocol string
	// Options are what `rdkafka_options` came to.
	Options []kgo.Opt
}

// Plan checks the settings. Its errors are *config.Error.
func (s Settings) Plan() (*Plan, error) {
	p := &Plan{brokers: s.Brokers, tls: s.TLS}
	if s.SASL != nil {
		p.sasl = *s.SASL
		if err := checkMechanism(p.sasl.Mechanism); err != nil {
			return nil, config.Under(err, "sasl", "mechanism")
		}
	}
	for _, o := range s.Options {
		if err := p.translate(o); err != nil {
			return nil, config.Under(err, slices.Concat(o.under, []string{"rdkafka_options", o.name})...)
		}
	}
	if err := p.check(); err != nil {
		return nil, config.Invalid("rdkafka_options", err.Error())
	}
	if err := kgo.ValidateOpts(p.Options...); err != nil && len(p.Options) > 0 {
		return nil, config.Invalid("rdkafka_options", err.Error())
	}
	return p, nil
}

func checkMechanism(name string) error {
	return config.OneOf("mechanism", strings.ToUpper(name), "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
}

func (p *Plan) check() error {
	secure := strings.HasSuffix(p.protocol, "ssl")
	hasTLS := p.tls.On || p.tls.CAFile != "" || p.tls.Cert != ""
	hasSASL := p.sasl.Mechanism != "" || p.sasl.Username.IsSet() || p.sasl.Password.IsSet()
	switch {
	case secure && p.tls.Off, p.protocol != "" && !secure && hasTLS:
		return errors.New("`security.protocol` contradicts the TLS settings")
	case !secure && hasTLS && !p.tls.On:
		return errors.New("the ssl settings need a `security.protocol` of ssl or sasl_ssl")
	case (p.tls.Cert == "") != (p.tls.Key == ""):
		return errors.New("`ssl.certificate.location` and `ssl.key.location` go together")
	case (hasSASL || strings.HasPrefix(p.protocol, "sasl")) && (p.sasl.Mechanism == "" || !p.sasl.Username.IsSet() || !p.sasl.Password.IsSet()):
		return errors.New("SASL needs `sasl.mechanism`, `sasl.username` and `sasl.password`")
	}
	p.tls.On = p.tls.On || secure
	return nil
}

// Load reads the certificates and secrets, and returns the options for kgo.NewClient: the caller's
// defaults, and after them the user's settings, which win.
func (p *Plan) Load(defaults ...kgo.Opt) ([]kgo.Opt, error) {
	options := slices.Concat([]kgo.Opt{kgo.SeedBrokers(p.brokers.names()...), kgo.ClientID("temblor"), kgo.DisableClientMetrics()}, defaults, p.Options)
	secure, err := p.tls.Load()
	if err != nil {
		return nil, err
	}
	if secure != nil {
		options = append(options, kgo.DialTLSConfig(secure))
	}
	if p.sasl.Mechanism != "" {
		mechanism, err := p.sasl.load()
		if err != nil {
			return nil, fmt.Errorf("loading `sasl`: %w", err)
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return options, nil
}

func (s SASL) load() (sasl.Mechanism, error) {
	user, err := s.Username.Reveal()
	if err != nil {
		return nil, err
	}
	password, err := s.Password.Reveal()
	if err != nil {
		return nil, err
	}
	switch strings.ToUpper(s.Mechanism) {
	case "PLAIN":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	default:
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
	}
}
