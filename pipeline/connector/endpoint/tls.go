package endpoint

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"temblor/codec/config"
	"temblor/codec/value"
)

// ServerTLS is a listener's `tls` setting. It is off unless given.
type ServerTLS struct {
	Cert   string `config:"cert,required" doc:"The PEM file with the server's certificate chain."`
	Key    string `config:"key,required" doc:"The PEM file with its private key."`
	CAFile string `config:"cafile" doc:"A PEM file of authorities. With it, every client must show a certificate that one of them signed."`
}

// Bind implements config.Binder.
func (s *ServerTLS) Bind(v value.Value) error {
	if v.IsNull() || v.Kind() == value.KindBool && !v.Bool() {
		*s = ServerTLS{}
		return nil
	}
	type record ServerTLS
	if err := config.Bind(v, (*record)(s)); err != nil {
		return err
	}
	if s.Cert == "" || s.Key == "" {
		return errors.New("`cert` and `key` must each name a file")
	}
	return nil
}

// Enabled reports whether TLS is on.
func (s ServerTLS) Enabled() bool { return s.Cert != "" }

// Load reads the files. It returns nil if TLS is off.
func (s ServerTLS) Load() (*tls.Config, error) {
	if !s.Enabled() {
		return nil, nil
	}
	c, authorities, err := load(s.Cert, s.Key, s.CAFile)
	if authorities != nil {
		c.ClientCAs, c.ClientAuth = authorities, tls.RequireAndVerifyClientCert
	}
	return c, err
}

// ClientTLS is a client's `tls` setting: true, false, or a record, which turns it on.
type ClientTLS struct {
	On bool
	// Off means that the setting was false, not just absent.
	Off        bool
	CAFile     string `config:"cafile" doc:"A PEM file of the authorities to trust, in place of the system's."`
	Domain     string `config:"domain" doc:"The name that the server's certificate must have, if not the URL's host."`
	Cert       string `config:"cert" doc:"The PEM file with the client's certificate chain, for mutual TLS."`
	Key        string `config:"key" doc:"The PEM file with its private key."`
	SkipVerify bool   `config:"insecure_skip_verify" doc:"Accept any certificate. Whoever is on the path can then read and change the data."`
}

// Bind implements config.Binder.
func (c *ClientTLS) Bind(v value.Value) error {
	switch v.Kind() {
	case value.KindNull:
		*c = ClientTLS{}
		return nil
	case value.KindBool:
		*c = ClientTLS{On: v.Bool(), Off: !v.Bool()}
		return nil
	case value.KindRecord:
		type record ClientTLS
		*c = ClientTLS{On: true}
		if err := config.Bind(v, (*record)(c)); err != nil {
			return err
		}
		if (c.Cert == "") != (c.Key == "") {
			return errors.New("`cert` and `key` go together")
		}
		return nil
	default:
		return config.Expected("true, false or a record", v)
	}
}

// Enabled reports whether TLS is on.
func (c ClientTLS) Enabled() bool { return c.On }

// Load reads the files. It returns nil if TLS is off. ServerName is empty unless `domain` is set:
// tls.Dialer and net/http then take it from the address, and a caller of tls.Client must.
func (c ClientTLS) Load() (*tls.Config, error) {
	if !c.On {
		return nil, nil
	}
	loaded, authorities, err := load(c.Cert, c.Key, c.CAFile)
	if err != nil {
		return nil, err
	}
	loaded.RootCAs, loaded.ServerName, loaded.InsecureSkipVerify = authorities, c.Domain, c.SkipVerify
	return loaded, nil
}

func load(certFile, keyFile, caFile string) (*tls.Config, *x509.CertPool, error) {
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if certFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, nil, fmt.Errorf("loading `tls.cert` and `tls.key`: %w", err)
		}
		c.Certificates = []tls.Certificate{certificate}
	}
	if caFile == "" {
		return c, nil, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, nil, fmt.Errorf("loading `tls.cafile`: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(pem) {
		return nil, nil, fmt.Errorf("loading `tls.cafile`: %s holds no PEM certificate", caFile)
	}
	return c, authorities, nil
}
