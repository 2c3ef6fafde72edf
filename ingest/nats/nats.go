// Package nats is the source half of the nats connector.
//
// The client's callbacks only put messages in a queue. One goroutine takes all that is there as a
// batch. Core NATS cannot be told to wait, so its queue is bounded and what overflows is counted;
// JetStream is asked for a bounded batch, and only while the source has room.
package nats

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/ingest/listen"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/natsclient"
	"temblor/pipeline/event"
)

// SourceConfig is the settings that only the source has.
type SourceConfig struct {
	Subjects []string      `config:"subjects" doc:"The subjects to subscribe to, which may have wildcards."`
	Queue    string        `config:"queue" doc:"The queue group whose members share the messages, in core NATS."`
	Stream   string        `config:"stream" doc:"The JetStream stream to read. It is found by the first subject unless set."`
	Durable  string        `config:"durable" doc:"The JetStream consumer, which is made if it does not exist. Agents with the same one share the messages. temblor_FLOW_CONNECTOR unless set."`
	AckWait  time.Duration `config:"ack_wait" doc:"How long a new consumer waits to hear from an agent before it sends a message again. 30s unless set."`
}

// farewell bounds each wait for the server at shutdown.
const farewell = 2 * time.Second

// Source adds the source to c.
func Source(shared natsclient.Connector, own SourceConfig, env *connector.Env, c *connector.Connector) (connector.Resource, error) {
	key := "subjects"
	if len(own.Subjects) == 0 && shared.Subject != "" {
		key, own.Subjects = "subject", []string{shared.Subject}
	}
	for _, subject := range own.Subjects {
		if err := natsclient.CheckSubject(subject, true); err != nil {
			return nil, config.Under(err, key)
		}
	}
	if err := own.check(shared.JetStream); err != nil {
		return nil, err
	}
	s := &source{Connector: shared, SourceConfig: own, env: env, queue: queue{arrived: make(chan struct{}, 1)}}
	c.Source, c.Acknowledges, c.Describe = s, shared.JetStream, describe
	return s, nil
}

func (c SourceConfig) check(jetStream bool) error {
	const illegal = " \t\r\n.*>/\\"
	switch {
	case len(c.Subjects) == 0 && c.Stream == "":
		return &config.Error{Message: "to read, it needs a `subject`, `subjects` or a `stream`"}
	case !jetStream && (c.Stream != "" || c.Durable != "" || c.AckWait != 0):
		return &config.Error{Message: "`stream`, `durable` and `ack_wait` are for JetStream", Hint: `add "jetstream": true`}
	case jetStream && c.Queue != "":
		return config.Invalid("queue", "in JetStream, agents share messages by having the same `durable`")
	case strings.ContainsAny(c.Queue, " \t\r\n"):
		return config.Invalid("queue", "a name has no spaces")
	case strings.ContainsAny(c.Stream, illegal):
		return config.Invalid("stream", "a name has no spaces, dots, slashes or wildcards")
	case strings.ContainsAny(c.Durable, illegal):
		return config.Invalid("durable", "a name has no spaces, dots, slashes or wildcards")
	}
	return nil
}

type source struct {
	natsclient.Connector
	SourceConfig
	env     *connector.Env
	options []nats.Option
	queue   queue

	// These are set by Read.
	stream  *connector.Stream
	trouble connector.Trouble
	conn    *nats.Conn
	acker   *acker // nil in core NATS
	note    natsclient.Packed
}

// Open implements connector.Resource.
func (s *source) Open() (err error) {
	s.options, err = s.Load("temblor "+s.env.Flow+"/"+s.env.Name, s.env.Reconnect)
	return err
}

// Read implements connector.Source.
func (s *source) Read(ctx context.Context, in *connector.Inlet) error {
	origin := event.Origin{Scheme: "tremor-nats", Host: "127.0.0.1", Port: nats.DefaultPort}
	if len(s.Servers) > 0 {
		origin.Host, origin.Port = s.Servers[0].Host, s.Servers[0].Port
	}
	s.stream = in.Open(connector.StreamOptions{Name: s.Servers.String(), Origin: origin, Sole: true})
	defer s.stream.Close()
	s.trouble = connector.Trouble{Log: s.env.Log, SetProblem: in.SetProblem, Began: "cannot read; what is published meanwhile is missed", Ended: "reading again"}
	read := s.readCore
	if s.JetStream {
		read, s.trouble.Began = s.readStream, "cannot read; messages wait in their stream"
	}
	// The client reconnects by itself, but gives up after an error that it does not know.
	for failures := 1; ; failures++ {
		err := s.session(ctx, read)
		if ctx.Err() != nil {
			return nil
		}
		s.trouble.Set(err)
		if _ = s.Close(); s.env.Reconnect.Sleep(ctx, failures) != nil {
			return nil
		}
	}
}

func (s *source) session(ctx context.Context, read func(context.Context) error) (err error) {
	ctx, closed := context.WithCancel(ctx)
	defer closed()
	failed := func(_ *nats.Conn, err error) {
		if err != nil && ctx.Err() == nil {
			s.trouble.Set(err)
		}
	}
	connected := func(*nats.Conn) {
		if s.queue.interrupt(); !s.JetStream {
			s.trouble.Set(nil)
		}
	}
	s.conn, err = nats.Connect(s.Servers.String(), append(s.options,
		nats.DisconnectErrHandler(failed), nats.ReconnectErrHandler(failed), nats.ConnectHandler(connected), nats.ReconnectHandler(connected),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { failed(conn, err) }),
		nats.ClosedHandler(func(*nats.Conn) { closed() }))...)
	if err != nil {
		return err
	}
	if err = read(ctx); err != nil {
		return err
	}
	return errors.Join(nats.ErrConnectionClosed, s.conn.LastError())
}

// subscribe has the client hold nothing back, as receive never waits.
func (s *source) subscribe(subject, group string, receive nats.MsgHandler) (*nats.Subscription, error) {
	subscription, err := s.conn.QueueSubscribe(subject, group, receive)
	if err == nil {
		err = subscription.SetPendingLimits(-1, -1)
	}
	return subscription, err
}

// Close implements connector.Resource.
func (s *source) Close() error {
	if s.acker != nil {
		s.acker.finish()
	}
	if s.conn != nil {
		s.conn.Close()
	}
	s.acker, s.conn = nil, nil
	return nil
}

func (s *source) write(messages []*nats.Msg) {
	for _, m := range messages {
		s.note = s.note[:0].Append(m.Subject).Append(m.Reply)
		for name, values := range m.Header {
			for _, text := range values {
				s.note = s.note.Append(name).Append(text)
			}
		}
		s.stream.Annotate(nil, s.note)
		s.stream.Message(m.Data)
	}
	s.stream.Flush()
}

// queue is the messages that have arrived and are not yet in the flow.
type queue struct {
	arrived chan struct{}

	mu       sync.Mutex
	messages []*nats.Msg
	size     int
	// interrupted means that the connection is new, and that the server has forgotten any request.
	interrupted bool
}

// put reports whether m had room, in a queue of the given size.
func (q *queue) put(m *nats.Msg, limit int) bool {
	const overhead = 160
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.size >= limit {
		return false
	}
	if q.messages, q.size = append(q.messages, m), q.size+m.Size()+overhead; len(q.messages) == 1 {
		nudge(q.arrived)
	}
	return true
}

func (q *queue) interrupt() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.interrupted = true
	nudge(q.arrived)
}

func (q *queue) take() (messages []*nats.Msg, interrupted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	messages, interrupted = q.messages, q.interrupted
	q.messages, q.size, q.interrupted = nil, 0, false
	return messages, interrupted
}

func nudge(waiter chan struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

// receipt is what a JetStream message's reply subject says of it.
type receipt struct{ deliveries, sequence, timestamp, pending int64 }

func parseReceipt(reply string) (r receipt, valid bool) {
	if !strings.HasPrefix(reply, "$JS.ACK.") {
		return r, false
	}
	// The newer form has a domain and an account before the stream.
	first, i := 4, 0
	if strings.Count(reply, ".") > 8 {
		first = 6
	}
	var numbers [5]int64
	for token := range strings.SplitSeq(reply, ".") {
		if i >= first && i < first+len(numbers) {
			numbers[i-first], _ = strconv.ParseInt(token, 10, 64)
		}
		i++
	}
	return receipt{numbers[0], numbers[1], numbers[3], numbers[4]}, i >= first+len(numbers)
}

func describe(arena *value.Arena, packed []byte) value.Value {
	if len(packed) == 0 {
		return value.Null()
	}
	note := natsclient.Packed(packed)
	next := func() string {
		text, _ := arena.ValidUTF8(note.Next())
		return text
	}
	fields := arena.NewRecord(5)
	fields.AddDecoded("subject", value.String(next()))
	reply := next()
	if r, stored := parseReceipt(reply); stored {
		fields.AddDecoded("sequence", value.Int(r.sequence))
		fields.AddDecoded("timestamp", value.Int(r.timestamp))
		fields.AddDecoded("deliveries", value.Int(r.deliveries))
	} else if reply != "" {
		fields.AddDecoded("reply", value.String(reply))
	}
	headers := arena.NewRecord(0)
	var values *value.Array
	for last := ""; len(note) > 0; {
		if name := next(); values == nil || name != last {
			last, values = name, arena.NewArray(1)
			headers.AddDecoded(name, values.Value())
		}
		values.AppendDecoded(value.String(next()))
	}
	fields.AddDecoded("headers", headers.Value())
	return listen.Meta(arena, "nats", fields)
}
