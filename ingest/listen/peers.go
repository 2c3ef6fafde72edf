package listen

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"temblor/codec/config"
	"temblor/pipeline/connector"
)

// ReplyConfig is the settings of a listener that writes to its connections.
type ReplyConfig struct {
	WriteTimeout time.Duration `config:"write_timeout" doc:"How long a peer may take no bytes before it is dropped and its replies are rejected."`
	Linger       time.Duration `config:"linger" doc:"How long a peer that has finished sending is kept after its last reply, for answers that come from elsewhere."`
}

// DefaultReplies returns the default ReplyConfig.
func DefaultReplies() ReplyConfig {
	return ReplyConfig{WriteTimeout: 30 * time.Second, Linger: 500 * time.Millisecond}
}

// DefaultHandshakeTimeout is the default of `handshake_timeout`.
const DefaultHandshakeTimeout = 10 * time.Second

// Positive checks a timeout setting.
func Positive(key string, timeout time.Duration) error {
	if timeout <= 0 {
		return config.Invalid(key, "it must be more than zero")
	}
	return nil
}

// Link is the writing side of a connection.
type Link interface {
	// Send writes messages from..to, and returns the end of those that it wrote in full.
	Send(p *connector.Parcel, from, to int) (sent int, err error)
	// Drop makes writes fail, even one in progress.
	Drop()
	Close() error
}

// Send implements Link for a plain byte stream.
func (w *Wire) Send(p *connector.Parcel, from, to int) (int, error) {
	n, err := w.Write(p.Payloads(from, to))
	for end := p.Offset(from) + n; p.Offset(to) > end; {
		to--
	}
	return to, err
}

var (
	errGone    = errors.New("the peer is not connected")
	errNoPeers = errors.New("the event names no peer, and none is connected")
)

// Peers is the sink of a listener. A message goes to the peer whose key is its envelope, or to every
// peer if that is empty.
type Peers struct {
	linger time.Duration
	// prefix is the bytes at the start of each envelope that are for the Link.
	prefix    int
	life      context.Context // until Close
	end       context.CancelFunc
	abandoned atomic.Bool // the sink must leave its parcels alone
	writers   sync.WaitGroup
	leavers   sync.WaitGroup

	mu    sync.Mutex
	byKey map[string]*Peer
	all   map[*Peer]struct{} // also one whose key a newer connection has taken
}

// NewPeers returns a sink with no peers. The first prefix bytes of an envelope are not part of the key.
func NewPeers(c ReplyConfig, prefix int) *Peers {
	s := &Peers{linger: max(c.Linger, 10*time.Millisecond), prefix: prefix, byKey: map[string]*Peer{}, all: map[*Peer]struct{}{}}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Peer is a connection that takes replies.
type Peer struct {
	key    string
	link   Link
	failed chan struct{} // closed with the first fault

	mu      sync.Mutex
	queue   []reply
	writing bool
	wrote   time.Time
	fault   error
}

type reply struct {
	parcel    *connector.Parcel
	from, to  int
	broadcast *broadcast
}

// broadcast settles a reply to many peers: a message is delivered if any of them took it.
type broadcast struct {
	mu        sync.Mutex
	remaining int
	sent      int
	fault     error
}

// Join adds a peer. From here on the link is closed by Leave or Close.
func (s *Peers) Join(key []byte, link Link) *Peer {
	peer := &Peer{key: string(key), link: link, failed: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byKey[peer.key], s.all[peer] = peer, struct{}{}
	return peer
}

// Leave says that the peer's stream is closed. The connection stays open for the replies to what it
// sent, and then until it has had none for `linger`; if the source is stopping, until Close.
func (s *Peers) Leave(source context.Context, peer *Peer, stream *connector.Stream) {
	if source.Err() != nil {
		return
	}
	s.leavers.Go(func() {
		_ = stream.Drained(s.life)
		for wait := s.linger; wait > 0; wait = peer.retire(s.linger) {
			select {
			case <-time.After(wait):
			case <-peer.failed:
			case <-s.life.Done():
				return
			}
		}
		s.mu.Lock()
		if delete(s.all, peer); s.byKey[peer.key] == peer {
			delete(s.byKey, peer.key)
		}
		s.mu.Unlock()
		_ = peer.link.Close()
	})
}

// retire refuses further replies if there has been none for linger. If not, it says when to ask again.
func (p *Peer) retire(linger time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fault != nil {
		return 0
	}
	if p.writing {
		return linger
	}
	wait := linger - time.Since(p.wrote)
	if wait <= 0 {
		p.fault = errGone
	}
	return wait
}

// Close closes every connection. The source and the sink have ended.
func (s *Peers) Close() {
	s.end()
	s.leavers.Wait()
	for peer := range s.all {
		_ = peer.link.Close()
	}
}

// Write implements connector.Sink.
func (s *Peers) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	defer context.AfterFunc(ctx, s.abandon)()
	for p := out.Next(ctx); p != nil; p = out.Next(ctx) {
		for from, n := 0, p.Len(); from < n; {
			to := p.Run(from)
			s.route(reply{parcel: p, from: from, to: to})
			from = to
		}
	}
	s.writers.Wait()
	return nil
}

func (s *Peers) abandon() {
	s.abandoned.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	for peer := range s.all {
		peer.mu.Lock()
		if peer.writing {
			peer.link.Drop()
		}
		peer.mu.Unlock()
	}
}

func (s *Peers) route(r reply) {
	key := r.parcel.Envelope(r.from)[s.prefix:]
	s.mu.Lock()
	defer s.mu.Unlock()
	switch peer := s.byKey[string(key)]; {
	case peer != nil:
		s.enqueue(peer, r)
	case len(key) > 0:
		r.settle(r.from, errGone)
	case len(s.all) == 0:
		r.settle(r.from, errNoPeers)
	default:
		r.broadcast = &broadcast{remaining: len(s.all), sent: r.from}
		for peer := range s.all {
			s.enqueue(peer, r)
		}
	}
}

func (s *Peers) enqueue(peer *Peer, r reply) {
	peer.mu.Lock()
	defer peer.mu.Unlock()
	peer.queue = append(peer.queue, r)
	if !peer.writing {
		peer.writing = true
		s.writers.Go(func() { s.flush(peer) })
	}
}

// flush runs for as long as the peer has replies waiting.
func (s *Peers) flush(peer *Peer) {
	for {
		peer.mu.Lock()
		queue, fault := peer.queue, peer.fault
		peer.queue, peer.writing, peer.wrote = nil, len(queue) > 0, time.Now()
		peer.mu.Unlock()
		if len(queue) == 0 {
			return
		}
		for _, r := range queue {
			sent := r.from
			if fault == nil && !s.abandoned.Load() {
				if sent, fault = peer.link.Send(r.parcel, r.from, r.to); fault != nil {
					fault = fmt.Errorf("replying: %w", fault)
					peer.fail(fault)
				}
			}
			if sent == r.to || !s.abandoned.Load() {
				r.settle(sent, fault)
			}
		}
	}
}

func (p *Peer) fail(cause error) {
	p.link.Drop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = cause
	close(p.failed)
}

// settle counts the messages before sent as delivered, and rejects the rest.
func (r reply) settle(sent int, fault error) {
	if b := r.broadcast; b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.sent = max(b.sent, sent); fault != nil {
			b.fault = fault
		}
		if b.remaining--; b.remaining > 0 {
			return
		}
		sent, fault = b.sent, b.fault
	}
	r.parcel.Delivered(r.from, sent)
	for i := sent; i < r.to; i++ {
		r.parcel.Reject(i, fault)
	}
}
