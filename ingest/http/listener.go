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
	"net/netip"
	"strings"
	"sync"
	"time"

	"temblor/codec/config"
	"temblor/ingest/listen"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
	"temblor/pipeline/event"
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

// refusal is an answer other than success.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func unavailable(why string) *refusal {
	return &refusal{http.StatusServiceUnavailable, why + "; send the request again"}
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

// exchange is one request and its response.
type exchange struct {
	*listener
	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	origin  *event.Origin
	stream  *connector.Stream
	// feed, if set, puts the body in the stream, in place of its being one message.
	feed func(stream *connector.Stream, body []byte)
}

func (l *listener) begin(w http.ResponseWriter, r *http.Request, scheme string) *exchange {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	origin := &event.Origin{Scheme: scheme, Host: peer.Addr().Unmap().String(), Port: int(peer.Port())}
	return &exchange{listener: l, w: w, r: r, control: http.NewResponseController(w), origin: origin}
}

func (x *exchange) authenticate(header string) *refusal {
	if x.authorised(header) {
		return nil
	}
	x.w.Header().Set("WWW-Authenticate", x.Auth.Scheme()+` realm="temblor"`)
	return &refusal{http.StatusUnauthorized, "the credentials are missing or wrong"}
}

// ingest hands the body to the flow. If it is empty, and blank is not nil, that format's `null` goes instead.
func (x *exchange) ingest(options connector.StreamOptions, blank *connector.Format, ack *event.Ack) *refusal {
	x.feeding.RLock()
	defer x.feeding.RUnlock()
	err := x.bodies.read(x, func(body []byte) {
		if options.Name = x.r.RemoteAddr; len(body) == 0 && blank != nil {
			options.Format = blank
		}
		x.stream = x.in.Open(options)
		x.stream.Annotate(x.origin, nil)
		x.stream.Track(ack)
		if x.feed != nil {
			x.feed(x.stream, body)
		} else if len(body) > 0 {
			x.stream.Message(body)
		} else if blank != nil {
			x.stream.Record([]byte("null"), 0)
		}
		x.stream.Close()
	})
	switch refused, known := errors.AsType[*refusal](err); {
	case err == nil:
		return nil
	case x.reading.Err() != nil:
		return unavailable("the agent is stopping")
	case known:
		return refused
	default:
		return unavailable("the agent has no room for more events just now")
	}
}

// await runs wait, which is for memory, for as long as a request may be kept waiting.
func (x *exchange) await(wait func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(x.reading, x.Timeout)
	defer cancel()
	return wait(ctx)
}

// admit returns nil once the source may read.
func (x *exchange) admit() error {
	if x.in.Admitted() {
		return x.reading.Err()
	}
	return x.await(x.in.Wait)
}

// deliver is ingest followed by the wait for delivery.
func (x *exchange) deliver(options connector.StreamOptions, blank *connector.Format) *refusal {
	if !x.AwaitDelivery {
		return x.ingest(options, blank, nil)
	}
	settled := make(chan bool, 1)
	ack := event.NewAck(func(delivered bool) { settled <- delivered })
	refused := x.ingest(options, blank, ack)
	if ack.Release(true); refused != nil {
		return refused
	}
	// There is no timeout: the events stay queued, so a 503 would only have them sent twice.
	ctx, cancel := x.attended()
	defer cancel()
	var delivered bool
	select {
	case delivered = <-settled:
	case <-ctx.Done():
		delivered = len(settled) > 0 && <-settled
	}
	if !delivered {
		return unavailable("the events were not delivered")
	}
	return x.undecoded()
}

// attended returns a context that ends when there is no more use in waiting for an answer: at
// Close, or a while after the client seems to have gone, as it may only have finished sending.
func (x *exchange) attended() (context.Context, func()) {
	ctx, cancel := context.WithCancel(x.deployed)
	stop := context.AfterFunc(x.r.Context(), func() { time.AfterFunc(x.Timeout, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

// undecoded refuses a request, part or all of which went to the `err` port.
func (x *exchange) undecoded() *refusal {
	if fault := x.stream.Fault(); fault != nil {
		return &refusal{http.StatusBadRequest, "unable to parse the body: " + fault.Error()}
	}
	return nil
}

// answer writes the response.
func (x *exchange) answer(status int, contentType string, body []byte) {
	const discarding = 500 * time.Millisecond
	if x.stream == nil && x.r.ContentLength != 0 {
		// net/http would wait without limit for the rest of a body that was refused.
		_ = x.control.SetReadDeadline(time.Now().Add(discarding))
	}
	_ = x.control.SetWriteDeadline(time.Now().Add(discarding + x.Timeout))
	if contentType != "" {
		x.w.Header().Set("Content-Type", contentType)
	}
	if status == http.StatusServiceUnavailable && x.w.Header().Get("Retry-After") == "" {
		x.w.Header().Set("Retry-After", "1")
	}
	x.w.WriteHeader(status)
	_, _ = x.w.Write(body) // the client has gone, or the status allows no body
}
