package nats

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// acker tells the server what became of messages and, until then, that they are in hand. It has a
// goroutine of its own because writing can block, and settling an ack must not.
type acker struct {
	conn    *nats.Conn
	queue   *queue
	env     *connector.Env
	woken   chan struct{}
	ticker  *time.Ticker
	stop    context.CancelFunc
	stopped sync.WaitGroup

	mu      sync.Mutex
	held    map[*batch]struct{}
	settled []*batch
	// The lag is what is in flight here, and what the server last said was still to come.
	inFlight, toCome int64
}

// batch is the reply subjects of messages that share an ack.
type batch struct {
	replies   []string
	delivered bool
}

func startAcker(conn *nats.Conn, q *queue, env *connector.Env) *acker {
	a := &acker{conn: conn, queue: q, env: env, woken: make(chan struct{}, 1), ticker: time.NewTicker(time.Hour), held: map[*batch]struct{}{}}
	var ctx context.Context
	ctx, a.stop = context.WithCancel(context.Background())
	a.stopped.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-a.woken:
				a.report()
			case <-a.ticker.C:
				a.tell(a.inHand(), "+WPI")
			case <-ctx.Done():
			}
		}
	})
	return a
}

// pace keeps messages alive for a consumer that waits so long.
func (a *acker) pace(ackWait time.Duration) { a.ticker.Reset(max(ackWait/3, 10*time.Millisecond)) }

// hold returns the ack for messages, with one hold for the caller.
func (a *acker) hold(messages []*nats.Msg) *event.Ack {
	b := &batch{replies: appendReplies(make([]string, 0, len(messages)), messages)}
	last, _ := parseReceipt(b.replies[len(b.replies)-1])
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held[b], a.inFlight, a.toCome = struct{}{}, a.inFlight+int64(len(b.replies)), last.pending
	a.env.Counters.Lag.Store(a.inFlight + a.toCome)
	return event.NewAck(func(delivered bool) {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.held, b)
		b.delivered, a.settled, a.inFlight = delivered, append(a.settled, b), a.inFlight-int64(len(b.replies))
		a.env.Counters.Lag.Store(a.inFlight + a.toCome)
		nudge(a.woken)
	})
}

func appendReplies(replies []string, messages []*nats.Msg) []string {
	for _, m := range messages {
		if m.Reply != "" {
			replies = append(replies, m.Reply)
		}
	}
	return replies
}

func (a *acker) inHand() (replies []string) {
	a.mu.Lock()
	for b := range a.held {
		replies = append(replies, b.replies...)
	}
	a.mu.Unlock()
	a.queue.mu.Lock()
	defer a.queue.mu.Unlock()
	return appendReplies(replies, a.queue.messages)
}

func (a *acker) report() {
	a.mu.Lock()
	settled := a.settled
	a.settled = nil
	a.mu.Unlock()
	for _, b := range settled {
		word := "+ACK"
		if !b.delivered {
			first, _ := parseReceipt(b.replies[0])
			word = fmt.Sprintf(`-NAK {"delay":%d}`, a.env.Reconnect.Delay(int(max(first.deliveries, 1)), rand.Float64()))
			a.env.Counters.Retries.Add(1)
		}
		a.tell(b.replies, word)
	}
}

// tell ignores failure: a message of which the server hears nothing is sent again.
func (a *acker) tell(replies []string, word string) {
	if word == "+WPI" && !a.conn.IsConnected() {
		return // it would fill the buffer in which acks wait for the connection
	}
	data := []byte(word)
	for _, reply := range replies {
		_ = a.conn.Publish(reply, data)
	}
}

// finish sends the last acks, and gives back the rest so that they need not time out.
func (a *acker) finish() {
	// Closing cuts short a write to a server that has stopped reading.
	defer time.AfterFunc(farewell, a.conn.Close).Stop()
	a.stop()
	a.stopped.Wait()
	a.ticker.Stop()
	a.report()
	a.tell(a.inHand(), "-NAK")
	if a.queue.take(); a.conn.IsConnected() {
		_ = a.conn.FlushTimeout(farewell)
	}
}
