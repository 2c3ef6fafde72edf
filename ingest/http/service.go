package http

import (
	"crypto/tls"
	"net/http"

	"temblor/pipeline/connector"
)

// NewService returns a source for a protocol of another package, over HTTP/1 and HTTP/2. scheme is
// that of its events' origin.
func NewService(c ListenerConfig, env *connector.Env, scheme string, serve func(Exchange, http.ResponseWriter, *http.Request)) (*connector.Connector, error) {
	l, err := newListener(c, env)
	if err != nil {
		return nil, err
	}
	l.multiplexed = true
	l.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serve(Exchange{l.begin(w, r, scheme)}, w, r) })
	return &connector.Connector{Source: l, Resource: l, Acknowledges: c.AwaitDelivery}, nil
}

func multiplex(server *http.Server, secure *tls.Config) {
	// A connection's window has room for every stream's, so that requests which wait for memory
	// cannot starve the one that has it.
	const streams, window = 32, 120 << 10
	server.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: streams, MaxReceiveBufferPerStream: window, MaxReceiveBufferPerConnection: streams * window}
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(secure == nil)
	if secure != nil {
		secure.NextProtos = []string{"h2", "http/1.1"}
	}
}

// Exchange is one request to a service. Its methods return a status and a message to refuse it with, or 0.
type Exchange struct{ x *exchange }

func (r *refusal) parts() (status int, message string) {
	if r == nil {
		return 0, ""
	}
	return r.status, r.message
}

// Authenticate checks the request's credentials.
func (e Exchange) Authenticate() (status int, message string) {
	return e.x.authenticate(e.x.r.Header.Get("Authorization")).parts()
}

// Deliver lends the decompressed body to feed, and waits for what feed put in the stream to be delivered.
func (e Exchange) Deliver(feed func(stream *connector.Stream, body []byte)) (status int, message string) {
	e.x.feed = feed
	return e.x.deliver(connector.StreamOptions{}, nil).parts()
}

// Answer writes the response.
func (e Exchange) Answer(status int, contentType string, body []byte) {
	e.x.answer(status, contentType, body)
}
