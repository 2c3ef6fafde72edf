package http

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"time"

	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// refusal is an answer other than success.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func unavailable(why string) *refusal {
	return &refusal{http.StatusServiceUnavailable, why + "; send the request again"}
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
