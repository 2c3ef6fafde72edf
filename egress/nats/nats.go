// Package nats is the sink half of the nats connector.
//
// A request of package deliver is published whole. In core NATS a ping then shows that the server
// has read it; in JetStream each message has a confirmation of its own.
package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/egress/deliver"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/natsclient"
	"temblor/pipeline/event"
)

// SinkConfig is the settings that only the sink has.
type SinkConfig struct {
	Timeout time.Duration `config:"timeout" doc:"How long the server may take to confirm what was published."`
}

// DefaultSinkConfig returns the defaults.
func DefaultSinkConfig() SinkConfig { return SinkConfig{Timeout: 10 * time.Second} }

// mostMessages is the most in one request.
const mostMessages = 2048

// Sink adds the sink to c.
func Sink(shared natsclient.Connector, own SinkConfig, env *connector.Env, c *connector.Connector) (connector.Resource, error) {
	if own.Timeout <= 0 {
		return nil, config.Invalid("timeout", "it must be more than 0")
	}
	if err := natsclient.CheckSubject(shared.Subject, false); err != nil && shared.Subject != "" {
		if !env.Reads {
			return nil, config.Under(err, "subject")
		}
		shared.Subject = "" // it is the source's pattern
	}
	s := &sink{Connector: shared, SinkConfig: own, env: env}
	c.Sink, c.NewAddresser = s, func() connector.Addresser { return addresser{shared.Subject != ""} }
	return s, nil
}

// addresser makes envelopes that are empty, or natsclient.Packed.
type addresser struct{ hasSubject bool }

var (
	errNoSubject = errors.New("the connector has no `subject` to publish to, and the event has no `$nats.publish.subject`")
	errHeaders   = errors.New("`$nats.publish.headers` must be a record of strings, or of arrays of them, without line breaks")
)

func (a addresser) Address(dst []byte, _ string, _ *event.Context, e *event.Event) ([]byte, error) {
	meta, _ := e.Meta.Get("nats", "publish")
	if meta.IsNull() && a.hasSubject {
		return dst, nil
	}
	if !meta.IsNull() && meta.Record() == nil {
		return dst, errors.New("`$nats.publish` must be a record")
	}
	envelope := natsclient.Packed(dst)
	for _, key := range [...]string{"subject", "reply"} {
		given, _ := meta.Get(key)
		if !given.IsNull() {
			if err := natsclient.CheckSubject(given.Str(), false); err != nil {
				return dst, fmt.Errorf("`$nats.publish.%s`: %w", key, err)
			}
		} else if key == "subject" && !a.hasSubject {
			return dst, errNoSubject
		}
		envelope = envelope.Append(given.Str())
	}
	headers, _ := meta.Get("headers")
	if headers.IsNull() {
		return envelope, nil
	} else if headers.Record() == nil {
		return dst, errHeaders
	}
	for _, h := range headers.Record().Fields() {
		values := []value.Value{h.Value}
		if h.Value.Array() != nil {
			values = h.Value.Array().Items()
		}
		for _, v := range values {
			if v.Kind() != value.KindString || strings.ContainsAny(v.Str(), "\r\n") {
				return dst, errHeaders
			}
			envelope = envelope.Append(h.Key).Append(v.Str())
		}
	}
	return envelope, nil
}

type sink struct {
	natsclient.Connector
	SinkConfig
	env     *connector.Env
	options []nats.Option

	conn    *nats.Conn
	js      jetstream.JetStream
	futures []jetstream.PubAckFuture
}

// Open implements connector.Resource.
func (s *sink) Open() (err error) {
	s.options, err = s.Load("temblor "+s.env.Flow+"/"+s.env.Name, s.env.Reconnect)
	// Package deliver does the retrying, so a request is never spread over two connections.
	s.options = append(s.options, nats.RetryOnFailedConnect(false), nats.NoReconnect(), nats.FlusherTimeout(s.Timeout),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	return err
}

// Close implements connector.Resource.
func (s *sink) Close() error { return nil }

// Write implements connector.Sink.
func (s *sink) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	deliver.Run(ctx, s.env, out, s, deliver.Options{Endpoints: []string{s.Servers.String()}, MaxMessages: mostMessages})
	s.hangUp()
	return nil
}

func (s *sink) connect() (err error) {
	if s.conn != nil && !s.conn.IsClosed() {
		return nil
	}
	if s.conn, err = nats.Connect(s.Servers.String(), s.options...); err == nil && s.JetStream {
		s.js, err = jetstream.New(s.conn, jetstream.WithPublishAsyncMaxPending(2*mostMessages))
	}
	return err
}

func (s *sink) hangUp() {
	if s.conn != nil {
		s.conn.Close()
	}
}

// Send implements deliver.Transport.
func (s *sink) Send(ctx context.Context, r *deliver.Request) (result deliver.Result) {
	if err := s.connect(); err != nil {
		return deliver.Failed(err)
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	before := s.conn.LastError()
	if s.JetStream {
		result = s.store(ctx, r, before)
	} else {
		result = s.publish(ctx, r, before)
	}
	if result.Verdict == deliver.Retry && ctx.Err() != nil {
		s.hangUp()
		result.Cause = fmt.Errorf("there was no answer within %v (`timeout`)", s.Timeout)
	}
	return result
}

// message fills m, which then borrows from the request.
func (s *sink) message(m *nats.Msg, from deliver.Message) *nats.Msg {
	envelope := natsclient.Packed(from.Envelope)
	*m = nats.Msg{Subject: cmp.Or(envelope.Next(), s.Subject), Reply: envelope.Next(), Data: from.Payload}
	if len(envelope) > 0 {
		m.Header = nats.Header{}
	}
	for len(envelope) > 0 {
		m.Header.Add(envelope.Next(), envelope.Next())
	}
	return m
}

// hopeless reports whether the client refused a message for what it is.
func hopeless(err error) bool {
	return errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrBadHeaderMsg) || errors.Is(err, nats.ErrBadSubject) ||
		errors.Is(err, nats.ErrHeadersNotSupported) || errors.Is(err, jetstream.ErrAsyncPublishReplySubjectSet)
}

func (s *sink) publish(ctx context.Context, r *deliver.Request, before error) deliver.Result {
	var m nats.Msg
	for i, each := range r.Messages() {
		if err := s.conn.PublishMsg(s.message(&m, each)); hopeless(err) {
			r.Refuse(i, err)
		} else if err != nil {
			return deliver.Failed(err)
		}
	}
	return s.flush(ctx, r, before)
}

// flush returns once the server has read all that was published. It answers a subject that is
// forbidden only with an error on the connection, which is therefore compared with the one before.
func (s *sink) flush(ctx context.Context, r *deliver.Request, before error) deliver.Result {
	if err := s.conn.FlushWithContext(ctx); err != nil {
		return deliver.Failed(cmp.Or(s.conn.LastError(), err))
	}
	refusal := s.conn.LastError()
	if refusal == nil || errors.Is(refusal, before) {
		return deliver.Result{}
	}
	if !errors.Is(refusal, nats.ErrPermissionViolation) || s.Subject != "" && strings.Contains(refusal.Error(), strconv.Quote(s.Subject)) {
		return deliver.Failed(refusal)
	}
	// Only the last refusal is known, so the request is split until its subjects are all one.
	var m nats.Msg
	for _, each := range r.Messages() {
		if !strings.Contains(refusal.Error(), strconv.Quote(s.message(&m, each).Subject)) {
			return deliver.Result{Verdict: deliver.Split, Cause: refusal}
		}
	}
	return deliver.Result{Verdict: deliver.Reject, Cause: refusal}
}
