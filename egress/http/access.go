package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"temblor/pipeline/connector/endpoint"
)

// access is how the endpoints are reached, and what must not be shown to anyone else.
type access struct {
	targets []target
	// public is the headers that a host chosen by an event gets.
	public http.Header
	// anonymous has no client certificate.
	own, anonymous *http.Transport
	censor         *strings.Replacer
}

// target is one endpoint. Its URL holds no user or password: the header does.
type target struct {
	url    *url.URL
	header http.Header
}

func (a *access) load(s Settings, urls []endpoint.URL) error {
	secure, err := s.TLS.Load()
	if err != nil {
		return err
	}
	authorization, err := s.Auth.Header()
	if err != nil {
		return err
	}
	common, secrets := http.Header{}, []string{}
	for _, h := range s.Headers {
		text, err := h.reveal()
		if err != nil {
			return err
		}
		common.Add(h.name, text)
	}
	if common["User-Agent"] == nil {
		common.Set("User-Agent", "temblor")
	}
	// Headers given without a URL can only be meant for the hosts that events choose.
	a.public, a.targets = common.Clone(), nil
	maps.DeleteFunc(a.public, func(name string, _ []string) bool { return len(urls) > 0 && !harmless(name) })
	for _, u := range urls {
		t := target{u.Reveal(), common.Clone()}
		password, _ := t.url.User.Password()
		if takeUser(t.url, t.header); authorization != "" {
			t.header.Set("Authorization", authorization)
		}
		t.url.RawQuery = escapeSpaces(t.url.RawQuery)
		a.targets, secrets = append(a.targets, t), append(append(secrets, password), t.secrets()...)
	}
	a.censor = newCensor(secrets)
	a.own = newTransport(s, secure)
	if secure != nil {
		secure = secure.Clone()
		if secure.Certificates, secure.GetClientCertificate = nil, nil; len(urls) > 0 {
			secure.ServerName, secure.InsecureSkipVerify = "", false
		}
	}
	a.anonymous = newTransport(s, secure)
	return nil
}

func newTransport(s Settings, secure *tls.Config) *http.Transport {
	const connecting = 10 * time.Second
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: connecting}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &bodyConn{Conn: conn}, nil
	}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dial,
		TLSClientConfig: secure, TLSHandshakeTimeout: connecting, ForceAttemptHTTP2: true,
		HTTP2:        &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConns: max(64, 2*s.Concurrency), MaxIdleConnsPerHost: s.Concurrency,
		// Shorter than most servers wait, so that they do not close a connection as a request sets out.
		IdleConnTimeout: 50 * time.Second, WriteBufferSize: 64 << 10, MaxResponseHeaderBytes: 1 << 20,
	}
}

// takeUser moves a URL's user and password to the headers.
func takeUser(u *url.URL, header http.Header) {
	if password, _ := u.User.Password(); u.User != nil {
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
		u.User = nil
	}
}

// escapeSpaces mends the one thing that net/url lets through in a query and HTTP cannot carry.
func escapeSpaces(query string) string { return strings.ReplaceAll(query, " ", "%20") }

func (t target) secrets() (all []string) {
	for name, contents := range t.header {
		if !harmless(name) {
			for _, content := range contents {
				_, token, _ := strings.Cut(content, " ")
				all = append(all, content, token)
			}
		}
	}
	for _, values := range t.url.Query() {
		all = append(all, values...)
	}
	return append(all, t.url.RawQuery)
}

// newCensor returns what hides secrets in a server's words, since some repeat what they were sent.
func newCensor(secrets []string) *strings.Replacer {
	const shortest = 6 // anything less would be found everywhere
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= shortest {
			pairs = append(pairs, secret, "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...)
}

// aim points call at a URL that an event chose: a whole one, or a path at the endpoint in use.
func (a *access) aim(call *Call, u *url.URL) {
	call.borrowed = true
	if u.Host == "" {
		call.URL = call.URL.ResolveReference(u)
		return
	}
	if i := slices.IndexFunc(a.targets, func(t target) bool { return sameOrigin(t.url, u) }); i >= 0 {
		call.Header = a.targets[i].header.Clone()
	} else {
		call.Header, call.foreign = a.public.Clone(), true
	}
	call.URL = u
	takeUser(u, call.Header)
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && portOf(a) == portOf(b)
}

func portOf(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}
