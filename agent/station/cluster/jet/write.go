package jet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// MostWrites is the most messages that a server takes in one batch.
const MostWrites = 1000

// window is how much of a batch is sent before waiting for the server to have it.
const window = 16 << 20

// The ways in which an Append is known to have stored nothing. After any other error it may have.
var (
	// ErrRefused means that a condition does not hold.
	ErrRefused = Final(errors.New("a condition of the write does not hold"))
	// ErrBusy means that another write to a condition's subject was under way, or that the server dropped the batch.
	ErrBusy = errors.New("JetStream was too busy for the write")
)

const (
	codeInProcess  jetstream.ErrorCode = 10164
	codeIncomplete jetstream.ErrorCode = 10176
)

// Write is one message to append.
type Write struct {
	Subject string
	Data    []byte
	// Replace removes the subject's earlier messages.
	Replace bool
	// If, unless empty, is a subject or filter whose last message must be IsAt, or absent for 0.
	// A filter does not see writes that the cluster has accepted but not yet applied.
	If   string
	IsAt uint64
	// TTL is for a value in a bucket. A value without data is a deletion.
	TTL time.Duration
}

func (w Write) message() *nats.Msg {
	m := &nats.Msg{Subject: w.Subject, Data: w.Data, Header: nats.Header{}}
	if w.Replace {
		m.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	}
	if w.If != "" {
		m.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(w.IsAt, 10))
		m.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, w.If)
	}
	if w.TTL > 0 {
		m.Header.Set(jetstream.MsgTTLHeader, w.TTL.String())
		if len(w.Data) == 0 {
			m.Header.Set("KV-Operation", "DEL")
		}
	}
	return m
}

// Append tries once to store all of writes or none, and returns the sequence of the last.
func (s Stream) Append(ctx context.Context, writes ...Write) (uint64, error) {
	if len(writes) == 1 {
		return s.request(ctx, writes[0].message())
	}
	select {
	case s.conn.inFlight <- struct{}{}:
		defer func() { <-s.conn.inFlight }()
	case <-ctx.Done():
		return 0, ErrBusy
	}
	id, unconfirmed := rand.Text(), 0
	numbered := func(i int) *nats.Msg {
		m := writes[i].message()
		m.Header.Set("Nats-Batch-Id", id)
		m.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		return m
	}
	last := len(writes) - 1
	for i := range last {
		var err error
		if unconfirmed += len(writes[i].Data); unconfirmed < window {
			err = s.conn.nc.PublishMsg(numbered(i))
		} else {
			_, err = s.request(ctx, numbered(i))
			unconfirmed = 0
		}
		if err != nil {
			return 0, err
		}
	}
	commit := numbered(last)
	commit.Header.Set("Nats-Batch-Commit", "1")
	return s.request(ctx, commit)
}

func (s Stream) request(ctx context.Context, m *nats.Msg) (uint64, error) {
	reply, err := s.conn.nc.RequestMsgWithContext(ctx, m)
	if err != nil || len(reply.Data) == 0 {
		return 0, err
	}
	ack, err := decode[jetstream.PubAck](reply.Data)
	switch {
	case hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence):
		return 0, ErrRefused
	case hasCode(err, codeInProcess) || hasCode(err, codeIncomplete):
		return 0, ErrBusy
	default:
		return ack.Sequence, err
	}
}

// Put is Append with retries, for writes whose conditions, if any, make a repeat harmless. A
// refusal may be due to an earlier attempt's success.
func (s Stream) Put(ctx context.Context, writes ...Write) (uint64, error) {
	return Persist(ctx, func(ctx context.Context) (uint64, error) { return s.Append(ctx, writes...) })
}

// Purge removes the messages that filter matches, up to and including a sequence.
func (s Stream) Purge(ctx context.Context, filter string, through uint64) error {
	if through == 0 {
		return nil // the server would remove everything
	}
	return s.purge(ctx, jetstream.StreamPurgeRequest{Subject: filter, Sequence: through + 1})
}

// PurgeAll removes the messages that filter matches.
func (s Stream) PurgeAll(ctx context.Context, filter string) error {
	return s.purge(ctx, jetstream.StreamPurgeRequest{Subject: filter})
}

func (s Stream) purge(ctx context.Context, request jetstream.StreamPurgeRequest) error {
	_, err := call[struct{}](ctx, s, "STREAM.PURGE", request)
	return err
}

// call makes a request of the stream's leader, with retries.
func call[Response, Request any](ctx context.Context, s Stream, api string, request Request) (Response, error) {
	body, _ := json.Marshal(request)
	return Persist(ctx, func(ctx context.Context) (none Response, err error) {
		reply, err := s.conn.nc.RequestWithContext(ctx, "$JS.API."+api+"."+s.name, body)
		if err != nil {
			return none, err
		}
		return decode[Response](reply.Data)
	})
}

func decode[T any](data []byte) (response T, err error) {
	var failure struct{ Error *jetstream.APIError }
	if err := errors.Join(json.Unmarshal(data, &failure), json.Unmarshal(data, &response)); err != nil {
		return response, fmt.Errorf("JetStream's answer is malformed: %w", err)
	}
	if failure.Error != nil {
		return response, failure.Error
	}
	return response, nil
}
