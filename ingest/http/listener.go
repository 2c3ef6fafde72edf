// Package http holds the listeners that take events in HTTP requests.
//
// A request waits until the source is admitted, is read whole within a shared allowance of memory,
// is decompressed, and becomes one message on a stream of its own. Up to there a fault refuses all
// of it. Its handler then waits for what became of the events, and answers accordingly.
package http

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"temblor/codec/config"
	"temblor/ingest/listen"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
)

// ListenerConfig is the settings that the HTTP listeners share.
type ListenerConfig struct {
	listen.TCPConfig
	Auth          endpoint.Auth `config:"auth" doc:"The credentials that every request must have."`
	MaxBodySize   config.Size   `config:"max_body_size" doc:"The largest body, before decompression. A larger one gets 413."`
	Timeout       time.Duration `config:"timeout" doc:"How long a client may take to send its headers, to send its body or to take the response, and how long a request waits for memory before it gets 503."`
	IdleTimeout   time.Duration `config:"idle_timeout" doc:"How long a connection is kept between requests."`
	AwaitDelivery bool          `config:"await_delivery" doc:"Answer once the events are delivered. Turn it off if a long window holds them; a crash can then lose what was accepted."`
}

// DefaultListener returns the defaults for a listener on the given port.
func DefaultListener(port int) ListenerConfig {
	c := ListenerConfig{MaxBodySize: 16 << 20, Timeout: 30 * time.Second, IdleTimeout: 5 * time.Minute, AwaitDelivery: true}
	c.URL.Port = port
	return c
}

// listener is the source and the resource of an HTTP connector.
type listener struct {
	ListenerConfig
	env        *connector.Env
	handler    http.Handler
	bodies     *bodies
	complaints listen.Complaints
	// multiplexed adds HTTP/2, with or without TLS.
	multiplexed bool

	socket     net.Listener
	server     *http.Server
	authorised func(header string) bool
	// deployed ends at Close, when the sinks have had their chance.
	deployed context.Context
	undeploy context.CancelFunc

	// These are set by Read.
	reading context.Context
	in      *connector.Inlet
	// feeding is held for reading by each request until its stream is closed.
	feeding sync.RWMutex
}

func newListener(c ListenerConfig, env *connector.Env) (*listener, error) {
	for _, err := range []error{c.MatchScheme("http", "https"), listen.Positive("timeout", c.Timeout), listen.Positive("idle_timeout", c.IdleTimeout)} {
		if err != nil {
			return nil, err
		}
	}
	l := &listener{ListenerConfig: c, env: env, bodies: newBodies(int(c.MaxBodySize), env.Limits), complaints: listen.Complaints{Log: env.Log}}
	l.deployed, l.undeploy = context.WithCancel(context.Background())
	return l, nil
}

// Open implements connector.Resource.
func (l *listener) Open() (err error) {
	if l.authorised, err = l.Auth.Checker(); err != nil {
		return err
	}
	socket, secure, err := l.Listen()
	if err != nil {
		return err
	}
	if l.socket = socket; secure != nil {
		l.socket = tls.NewListener(socket, secure)
	}
	l.server = &http.Server{
		Handler: l.handler, ReadHeaderTimeout: l.Timeout, IdleTimeout: l.IdleTimeout, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(serverLog{&l.complaints}, "", 0),
	}
	if l.multiplexed {
		multiplex(l.server, secure)
	}
	l.env.Log.Info("listening", "address", socket.Addr().String())
	return nil
}

type serverLog struct{ complaints *listen.Complaints }

func (s serverLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); !strings.HasSuffix(text, ": EOF") {
		s.complaints.Warn("a connection failed", "error", text)
	}
	return len(line), nil
}

// Read implements connector.Source.
func (l *listener) Read(ctx context.Context, in *connector.Inlet) error {
	l.reading, l.in = ctx, in
	defer context.AfterFunc(ctx, func() { _ = l.socket.Close() })()
	err := l.server.Serve(l.socket)
	l.server.SetKeepAlivesEnabled(false)
	l.feeding.Lock()
	defer l.feeding.Unlock()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Close implements connector.Resource. Requests that are still waiting get 503.
func (l *listener) Close() error {
	l.undeploy()
	_ = l.socket.Close() // Read has closed it, if it ran
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if errors.Is(l.server.Shutdown(ctx), context.DeadlineExceeded) {
		_ = l.server.Close()
	}
	return nil
}
