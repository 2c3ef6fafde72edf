package nats

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"temblor/codec"
	"temblor/pipeline/connector"
)

// queueShare is the part of the memory budget that may wait in the queue.
const queueShare = 8

var errOverflow = errors.New("more has arrived than an eighth of " + codec.MemorySetting + " holds")

func (s *source) readCore(ctx context.Context) error {
	dropping := &connector.Trouble{
		Log: s.env.Log, SetProblem: s.stream.Inlet().SetProblem,
		Began: "core NATS cannot wait, so messages are dropped and counted; JetStream would keep them", Ended: "messages are no longer dropped",
	}
	receive := func(m *nats.Msg) {
		if !s.queue.put(m, s.env.Limits.Memory/queueShare) {
			s.env.Counters.Dropped.Add(1)
			dropping.Set(errOverflow)
		}
	}
	var (
		subscriptions []*nats.Subscription
		open          sync.WaitGroup
	)
	for _, subject := range s.Subjects {
		subscription, err := s.subscribe(subject, s.Queue, receive)
		if err != nil {
			return err
		}
		open.Add(1)
		subscription.SetClosedHandler(func(string) { open.Done() })
		subscriptions = append(subscriptions, subscription)
	}
	for dropped, lastDrop := int64(0), (time.Time{}); s.stream.Wait(ctx) == nil; {
		messages, _ := s.queue.take()
		s.write(messages)
		// A source that is just too slow drops in every turn or two, and that is one fault.
		if n := s.env.Counters.Dropped.Load(); n != dropped {
			dropped, lastDrop = n, time.Now()
		} else if !lastDrop.IsZero() && time.Since(lastDrop) > time.Second {
			lastDrop = time.Time{}
			dropping.Set(nil)
		}
		var calm <-chan time.Time
		if !lastDrop.IsZero() {
			calm = time.After(time.Second)
		}
		select {
		case <-s.queue.arrived:
		case <-calm:
		case <-ctx.Done():
		}
	}
	s.drain(subscriptions, &open)
	return nil
}

// drain takes what the server has already sent, as nobody will send it again.
func (s *source) drain(subscriptions []*nats.Subscription, open *sync.WaitGroup) {
	if s.conn.IsConnected() {
		for _, subscription := range subscriptions {
			_ = subscription.Drain()
		}
		drained := make(chan struct{})
		go func() {
			open.Wait() // closing the connection ends it at the latest
			close(drained)
		}()
		select {
		case <-drained:
		case <-time.After(farewell):
		}
	}
	messages, _ := s.queue.take()
	s.write(messages)
}
