package transport

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"temblor/codec/config"
	"temblor/pipeline/connector/endpoint"
)

const (
	// A broker takes back what a stalled reader holds after two or three missed heartbeats.
	amqpHeartbeat = 3 * time.Second
	amqpTimeout   = 5 * time.Second
	// A payload that stays away for this long is not just in the hands of an earlier reader.
	amqpLostAfter = 2 * time.Minute
)

type amqpSettings struct {
	URL       endpoint.URL       `config:"url,required" doc:"The broker and virtual host, as amqp:// or amqps://."`
	Username  endpoint.Secret    `config:"username" doc:"The user to log in as, if not in the URL."`
	Password  endpoint.Secret    `config:"password" doc:"That user's password."`
	TLS       endpoint.ClientTLS `config:"tls" doc:"The TLS settings for an amqps:// URL."`
	QueueType string             `config:"queue_type" doc:"quorum, which is replicated, or classic."`
}

// Validate implements config.Validator.
func (s *amqpSettings) Validate() error {
	if !s.URL.IsSet() {
		return config.Invalid("url", "is required")
	}
	if err := s.URL.RequireScheme("amqp", "amqps"); err != nil {
		return config.Under(err, "url")
	}
	if secure := s.URL.Reveal().Scheme == "amqps"; secure && s.TLS.Off || !secure && s.TLS.Enabled() {
		return config.Invalid("tls", "contradicts the URL's scheme")
	}
	if s.Username.IsSet() != s.Password.IsSet() {
		return config.Invalid("password", "and `username` go together")
	}
	return config.Under(config.OneOf("queue type", s.QueueType, "quorum", "classic"), "queue_type")
}

func (s *amqpSettings) open(pipe Pipe) (Transport, error) {
	username, usernameErr := s.Username.Reveal()
	password, passwordErr := s.Password.Reveal()
	secure, err := s.TLS.Load()
	if err := errors.Join(usernameErr, passwordErr, err); err != nil {
		return nil, err
	}
	a := &amqp{settings: s, pipe: pipe, dial: amqp091.Config{Heartbeat: amqpHeartbeat, TLSClientConfig: secure, Dial: amqp091.DefaultDial(amqpTimeout)}}
	if s.Username.IsSet() {
		a.dial.SASL = []amqp091.Authentication{&amqp091.PlainAuth{Username: username, Password: password}}
	}
	return a, nil
}

// amqp gives each lane a durable queue. A ticket is a message's id.
type amqp struct {
	settings *amqpSettings
	pipe     Pipe
	dial     amqp091.Config

	mu sync.Mutex
	// A broker that is short of room stops reading from those who publish, so readers keep apart.
	publishing, reading *amqp091.Connection
	closed              bool
}

func (a *amqp) queue(lane Lane) string {
	return fmt.Sprintf("%s.%s.%d", a.pipe.Name, lane.Session, lane.Partition)
}

// channel opens a channel on one of the connections, dialling if need be.
func (a *amqp) channel(connection **amqp091.Connection) (*amqp091.Channel, error) {
	a.mu.Lock()
	if !a.closed && (*connection == nil || (*connection).IsClosed()) {
		dialled, err := amqp091.DialConfig(a.settings.URL.Reveal().String(), a.dial)
		if err != nil {
			a.mu.Unlock()
			return nil, fmt.Errorf("connecting to %s: %w", a.settings.URL, endpoint.WithoutURL(err))
		}
		*connection = dialled
	}
	open, closed := *connection, a.closed
	a.mu.Unlock()
	if closed {
		return nil, amqp091.ErrClosed
	}
	return open.Channel()
}

// within returns when ctx ends even if call does not, as the library's calls take no context.
func within[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (a *amqp) Put(ctx context.Context, lane Lane, payloads [][]byte) ([][]byte, error) {
	tickets, err := within(ctx, func() ([][]byte, error) { return a.publish(ctx, a.queue(lane), payloads) })
	if err != nil {
		return nil, fmt.Errorf("publishing to the AMQP queue %s: %w", a.queue(lane), err)
	}
	return tickets, nil
}

func (a *amqp) publish(ctx context.Context, queue string, payloads [][]byte) ([][]byte, error) {
	channel, err := a.channel(&a.publishing)
	if err != nil {
		return nil, err
	}
	defer channel.Close()
	arguments := amqp091.Table{"x-queue-type": a.settings.QueueType}
	if a.settings.QueueType == "quorum" {
		// By default, RabbitMQ 4 drops a message that has been delivered 20 times.
		arguments["x-delivery-limit"] = int32(math.MaxInt32)
	}
	if _, err := channel.QueueDeclare(queue, true, false, false, false, arguments); err != nil {
		return nil, err
	}
	if err := channel.Confirm(false); err != nil {
		return nil, err
	}
	returned := channel.NotifyReturn(make(chan amqp091.Return, len(payloads)))
	tickets, confirmations := make([][]byte, len(payloads)), make([]*amqp091.DeferredConfirmation, len(payloads))
	for i, payload := range payloads {
		message := amqp091.Publishing{MessageId: rand.Text(), DeliveryMode: amqp091.Persistent, Body: payload}
		tickets[i] = []byte(message.MessageId)
		if confirmations[i], err = channel.PublishWithDeferredConfirmWithContext(ctx, "", queue, true, false, message); err != nil {
			return nil, err
		}
	}
	for _, confirmation := range confirmations {
		if stored, err := confirmation.WaitContext(ctx); err != nil || !stored || len(returned) > 0 {
			return nil, errors.Join(errors.New("the broker did not confirm the message"), err)
		}
	}
	return tickets, nil
}

func (a *amqp) Drop(ctx context.Context, session string) error {
	_, err := within(ctx, func() (left int, err error) {
		channel, err := a.channel(&a.reading)
		if err != nil {
			return 0, err
		}
		defer channel.Close()
		for partition := 0; partition < a.pipe.Partitions && err == nil; partition++ {
			left, err = channel.QueueDelete(a.queue(Lane{session, partition}), false, false, false)
		}
		return left, err
	})
	return err
}

func (*amqp) Destroy(context.Context) error { return nil }

func (a *amqp) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	for _, connection := range []*amqp091.Connection{a.publishing, a.reading} {
		if connection != nil {
			_ = connection.CloseDeadline(time.Now().Add(time.Second))
		}
	}
}

func (a *amqp) Read(lane Lane) Reader { return &amqpReader{amqp: a, queue: a.queue(lane)} }

// amqpReader takes messages until it meets the one that it wants. It holds the others without
// acknowledging them, for their tickets may yet come.
type amqpReader struct {
	amqp    *amqp
	queue   string
	channel *amqp091.Channel // nil while nothing is held
	held    map[string]amqp091.Delivery
	got     []string
}

func (r *amqpReader) Get(ctx context.Context, ticket []byte) ([]byte, error) {
	id, began := string(ticket), time.Now()
	for pause := time.Millisecond; ; {
		if message, ok := r.held[id]; ok {
			r.got = append(r.got, id)
			return message.Body, nil
		}
		took, err := r.take(ctx)
		if err == nil && !took {
			if time.Since(began) > amqpLostAfter {
				err = ErrLost
			} else {
				time.Sleep(pause)
				pause = min(2*pause, 100*time.Millisecond)
			}
		}
		if err != nil {
			r.Close()
			return nil, fmt.Errorf("message %s of the AMQP queue %s: %w", id, r.queue, err)
		}
	}
}

// take adds the queue's next message, if it has one, to those held.
func (r *amqpReader) take(ctx context.Context) (bool, error) {
	if r.channel == nil {
		channel, err := within(ctx, func() (*amqp091.Channel, error) { return r.amqp.channel(&r.amqp.reading) })
		if err != nil {
			return false, err
		}
		r.channel, r.held = channel, map[string]amqp091.Delivery{}
	}
	channel := r.channel
	message, err := within(ctx, func() (amqp091.Delivery, error) {
		message, _, err := channel.Get(r.queue, false)
		return message, err
	})
	if refusal, ok := errors.AsType[*amqp091.Error](err); ok && refusal.Code == amqp091.NotFound {
		// The broker also says so while the queue's node is down, so it counts as an absence.
		r.Close()
		return false, nil
	}
	if err != nil || message.DeliveryTag == 0 {
		return false, err
	}
	r.held[message.MessageId] = message
	return true, nil
}

func (r *amqpReader) Done() {
	for _, id := range r.got {
		if message, ok := r.held[id]; ok {
			// If this fails the message comes again without a ticket, and is passed over.
			_ = message.Ack(false)
			delete(r.held, id)
		}
	}
	if r.got = nil; len(r.held) == 0 {
		r.Close()
	}
}

func (r *amqpReader) Close() {
	if channel := r.channel; channel != nil {
		go channel.Close()
	}
	r.channel, r.held, r.got = nil, nil, nil
}
