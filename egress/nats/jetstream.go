package nats

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"temblor/egress/deliver"
)

// store publishes to JetStream, and settles each message by its confirmation.
func (s *sink) store(ctx context.Context, r *deliver.Request, before error) deliver.Result {
	defer func() { clear(s.futures) }()
	s.futures = s.futures[:0]
	for i, each := range r.Messages() {
		// The library's own retries would reorder messages, and outlast what they borrow.
		future, err := s.js.PublishMsgAsync(s.message(new(nats.Msg), each), jetstream.WithRetryAttempts(0))
		if hopeless(err) {
			r.Refuse(i, err)
		} else if err != nil {
			s.hangUp()
			return deliver.Failed(err)
		}
		s.futures = append(s.futures, future)
	}
	result := s.flush(ctx, r, before)
	if result.Verdict != deliver.Delivered {
		s.hangUp() // some will never be answered
		return result
	}
	streamless := map[string]bool{}
	for i, future := range s.futures {
		if future == nil {
			continue
		}
		select {
		case <-future.Ok():
			r.Accept(i, i+1)
		case err := <-future.Err():
			subject := future.Msg().Subject
			cause := fmt.Errorf("subject %s: %w", subject, err)
			if s.blamesMessage(ctx, subject, err, streamless) {
				r.Refuse(i, cause)
			} else if result.Cause == nil {
				result = deliver.Failed(cause)
			}
		case <-ctx.Done():
			return deliver.Failed(ctx.Err())
		}
	}
	return result
}

// blamesMessage reports whether sending a message again is useless. streamless remembers look-ups.
func (s *sink) blamesMessage(ctx context.Context, subject string, err error, streamless map[string]bool) bool {
	const sealed jetstream.ErrorCode = 10109
	if refusal, answered := errors.AsType[*jetstream.APIError](err); answered {
		return refusal.Code == http.StatusBadRequest && refusal.ErrorCode != sealed
	}
	// The operator can make the configured subject's stream, and one that exists may be electing a leader.
	if subject == s.Subject || !errors.Is(err, jetstream.ErrNoStreamResponse) {
		return false
	}
	if _, asked := streamless[subject]; !asked {
		_, err = s.js.StreamNameBySubject(ctx, subject)
		streamless[subject] = errors.Is(err, jetstream.ErrStreamNotFound)
	}
	return streamless[subject]
}
