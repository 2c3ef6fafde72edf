// Package socket is the tcp_client, unix_socket_client and udp_client connectors, and the [Client]
// on which other stream protocols run.
//
// A client keeps one connection up, and always reads from it, so that it sees the peer close. What it
// writes stays unsettled until the peer's kernel has acknowledged it, which it learns by subtracting
// the length of the send queue from the bytes written. When the connection ends, the delivery core
// sends the rest again on the next one, from the start of a message.
package socket

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"temblor/egress/deliver"
	"temblor/pipeline/connector"
)

const (
	// streamRequest bounds one write. The kernel takes no more than this at once anyway.
	streamRequest = 4 << 20
	// After the last write, the peer has this long to say more or to close: the first if nobody
	// listens, the second between responses, the third in all.
	unheardFarewell = 200 * time.Millisecond
	quietFarewell   = time.Second
	longestFarewell = 5 * time.Second
)

// Protocol is what is spoken on one connection.
type Protocol interface {
	// Send writes a request's messages to the Conn.
	Send(r *deliver.Request) error
	// Receive reads until the connection ends, which if it is orderly it reports as io.EOF.
	// responses is nil if `out` is not connected.
	Receive(ctx context.Context, responses *connector.Stream) error
	// Finish tells the peer that nothing more will be sent.
	Finish()
}

// Client is a connector.Sink over connections that it makes with Dial.
type Client struct {
	Env *connector.Env
	// Endpoints name what Dial can connect to.
	Endpoints []string
	// Dial returns a connection whose Protocol and Responses are set.
	Dial func(ctx context.Context, endpoint int) (*Conn, error)
}

// Write implements connector.Sink.
func (c *Client) Write(ctx context.Context, out *connector.Outlet, in *connector.Inlet) error {
	s := &session{Client: c, ctx: ctx, in: in, hangups: make(chan struct{}, 1)}
	deliver.Run(ctx, c.Env, out, s, deliver.Options{Endpoints: c.Endpoints, MaxBytes: streamRequest, Hangups: s.hangups})
	s.retire()
	s.tasks.Wait()
	return nil
}

// session is a Client for the length of one Write.
type session struct {
	*Client
	ctx      context.Context
	in       *connector.Inlet
	hangups  chan struct{}
	tasks    sync.WaitGroup
	conn     *Conn
	endpoint int
	retired  chan struct{} // closed when conn is no longer the one in use
}

// Send implements deliver.Transport.
func (s *session) Send(ctx context.Context, r *deliver.Request) deliver.Result {
	if s.conn == nil || s.endpoint != r.Endpoint {
		conn, err := s.Dial(ctx, r.Endpoint)
		if err != nil {
			return deliver.Failed(err)
		}
		s.retire()
		s.conn, s.endpoint, s.retired = conn, r.Endpoint, make(chan struct{})
		retired := s.retired
		s.tasks.Go(func() { s.attend(conn, retired) })
	} else if s.conn.wire.failure() != nil {
		return deliver.Failed(deliver.ErrHungUp)
	}
	if r.Len() == 0 {
		return deliver.Result{}
	}
	if err := s.conn.Protocol.Send(r); err != nil {
		// Only the reader can tell whether a peer that has gone had read everything.
		if errors.Is(err, syscall.EPIPE) {
			select {
			case <-s.conn.readEnded:
			case <-time.After(shortestProbation):
			}
		}
		s.conn.wire.fail(err)
	}
	return deliver.Result{Verdict: deliver.Sent}
}

// TrySend implements deliver.Prompt.
func (s *session) TrySend(r *deliver.Request) (confirmed int, done bool) {
	if s.conn == nil || s.endpoint != r.Endpoint || s.conn.framed || s.conn.wire.failure() != nil {
		return 0, false
	}
	if run, single := r.Run(); !single || !s.conn.wire.writeAhead(run) {
		return 0, false
	}
	// A loss is for Confirm to report, when the reader has hung up or the timer fires.
	confirmed, _ = s.conn.confirm()
	return confirmed, true
}

// Confirm implements deliver.Confirmer.
func (s *session) Confirm(bool) (bytes int, lost error) {
	if s.conn == nil {
		return 0, nil
	}
	if bytes, lost = s.conn.confirm(); lost != nil {
		s.retire()
	}
	if s.ctx.Err() != nil {
		return bytes, nil // it is we who have hung up
	}
	return bytes, lost
}

func (s *session) retire() {
	if s.conn != nil {
		close(s.retired)
		s.conn = nil
	}
}

// attend reads from conn, and closes it once it is retired and the peer has had its say.
func (s *session) attend(conn *Conn, retired <-chan struct{}) {
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	context.AfterFunc(ctx, func() { conn.wire.fail(context.Canceled) })
	var responses *connector.Stream
	patience := unheardFarewell
	if s.Env.Reads {
		responses, patience = s.in.Open(conn.Responses), quietFarewell
		defer responses.Close()
	}
	go func() {
		defer close(conn.readEnded)
		conn.wire.fail(conn.Protocol.Receive(ctx, responses))
		select {
		case s.hangups <- struct{}{}:
		default:
		}
	}()

	<-retired
	defer time.AfterFunc(longestFarewell, stop).Stop()
	if conn.wire.failure() == nil {
		conn.Protocol.Finish()
	}
	for heard := int64(-1); ctx.Err() == nil; {
		before := heard
		if heard = conn.wire.received.Load(); heard == before && (responses == nil || responses.Admitted()) {
			break
		}
		select {
		case <-conn.readEnded:
			stop()
		case <-ctx.Done():
		case <-time.After(patience):
		}
	}
	stop()
	_ = conn.wire.Close()
	<-conn.readEnded
}
