package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A pull asks for up to mostPulled messages in a part of the memory budget, and waits pullLife for them.
	mostPulled = 4096
	pullShare  = 32
	pullLife   = 10 * time.Second
	apiTimeout = 5 * time.Second
	// mostPending lets windows and batches hold many messages. Memory is bounded by other means.
	mostPending = 1 << 18
)

// puller asks a consumer for messages. The library's own prefetches, and what it holds could not be
// kept alive while the source is held back.
type puller struct {
	*source
	inbox string
	// next is where to ask, or "" until the consumer is known.
	next  string
	pulls int
	// limits are the consumer's own on a pull.
	limits jetstream.ConsumerConfig
	// refused means that the last pull failed, so finding the consumer again is no sign of health.
	refused bool
}

func (s *source) readStream(ctx context.Context) error {
	p := &puller{source: s, inbox: s.conn.NewInbox()}
	subscription, err := s.subscribe(p.inbox+".*", "", func(m *nats.Msg) { s.queue.put(m, math.MaxInt) })
	if err != nil {
		return err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	s.acker = startAcker(s.conn, &s.queue, s.env)
	for failures := 0; s.stream.Wait(ctx) == nil; {
		if err = p.bind(ctx); err == nil {
			err = p.pull(ctx)
			if p.refused = err != nil && s.conn.IsConnected(); err == nil && p.next != "" {
				s.trouble.Set(nil)
			}
		}
		if err == nil || ctx.Err() != nil {
			failures = 0
			continue
		}
		p.next, failures = "", failures+1
		if s.conn.IsConnected() { // otherwise the client has said why not
			s.trouble.Set(err)
		}
		_ = s.env.Reconnect.Sleep(ctx, failures)
	}
	return nil
}

// bind finds or makes the consumer.
func (p *puller) bind(ctx context.Context) error {
	if p.next != "" {
		return nil
	}
	if !p.conn.IsConnected() {
		return nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	js, err := jetstream.New(p.conn)
	stream := p.Stream
	if err == nil && stream == "" {
		stream, err = js.StreamNameBySubject(ctx, p.Subjects[0])
	}
	if err != nil {
		return fmt.Errorf("finding the stream: %w", err)
	}
	info, err := p.consumer(ctx, js, stream)
	if err != nil {
		return fmt.Errorf("stream %s: %w", stream, err)
	}
	if info.Config.AckPolicy != jetstream.AckExplicitPolicy {
		return fmt.Errorf("the consumer %s does not have the explicit ack policy, and so could lose messages", info.Name)
	}
	p.acker.pace(slices.Min(append(info.Config.BackOff, info.Config.AckWait)))
	p.next = "$JS.API.CONSUMER.MSG.NEXT." + stream + "." + info.Name
	if p.limits = info.Config; !p.refused {
		p.trouble.Set(nil)
	}
	return nil
}

// consumer leaves one that exists as its operator set it, but for the subjects.
func (p *puller) consumer(ctx context.Context, js jetstream.JetStream, stream string) (*jetstream.ConsumerInfo, error) {
	name := cmp.Or(p.Durable, strings.Map(func(r rune) rune {
		if r <= ' ' || strings.ContainsRune(".*>/\\", r) {
			return '_'
		}
		return r
	}, "temblor_"+p.env.Flow+"_"+p.env.Name))
	wanted := jetstream.ConsumerConfig{Durable: name, AckPolicy: jetstream.AckExplicitPolicy, AckWait: p.AckWait, MaxAckPending: mostPending}
	found, err := js.Consumer(ctx, stream, name)
	if err == nil {
		wanted = found.CachedInfo().Config
		if len(p.Subjects) == 0 || slices.Equal(p.Subjects, wanted.FilterSubjects) || slices.Equal(p.Subjects, []string{wanted.FilterSubject}) {
			return found.CachedInfo(), nil
		}
	} else if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, err
	}
	if wanted.FilterSubject, wanted.FilterSubjects = "", p.Subjects; len(p.Subjects) == 1 {
		wanted.FilterSubject, wanted.FilterSubjects = p.Subjects[0], nil
	}
	if found, err = js.CreateOrUpdateConsumer(ctx, stream, wanted); err != nil {
		return nil, err
	}
	return found.CachedInfo(), nil
}

// pull makes one request, and hands over messages until the server has finished with it.
func (p *puller) pull(ctx context.Context) error {
	const headroom = 8 << 10 // for the subjects, which count too
	p.pulls++
	reply := p.inbox + "." + strconv.Itoa(p.pulls)
	room := capped(max(p.env.Limits.Memory/pullShare, int(p.conn.MaxPayload())+headroom), p.limits.MaxRequestMaxBytes)
	asked, life := capped(mostPulled, p.limits.MaxRequestBatch), capped(pullLife, p.limits.MaxRequestExpires)
	if err := p.conn.PublishRequest(p.next, reply, fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"expires":%d}`, asked, room, life)); err != nil {
		return err
	}
	overdue := time.NewTimer(life + apiTimeout)
	defer overdue.Stop()
	for wanted := asked; wanted > 0 && room > 0; {
		select {
		case <-p.queue.arrived:
		case <-overdue.C:
			p.next = ""
			return nil
		case <-ctx.Done():
			return nil
		}
		// Messages stay in the queue until there is room, where the acker finds them to keep them alive.
		if p.stream.Wait(ctx) != nil {
			return nil
		}
		messages, interrupted := p.queue.take()
		var ending *nats.Msg
		messages = slices.DeleteFunc(messages, func(m *nats.Msg) bool {
			if m.Reply != "" {
				wanted, room = wanted-1, room-m.Size()
			} else if m.Subject == reply {
				ending = m
			}
			return m.Reply == ""
		})
		if len(messages) > 0 {
			ack := p.acker.hold(messages)
			p.stream.Track(ack)
			p.write(messages)
			ack.Release(true)
		}
		if interrupted {
			p.next = ""
			return nil
		} else if ending != nil {
			return judge(ending, wanted < asked)
		}
	}
	return nil
}

// capped returns n, or limit if that is less and not 0.
func capped[T int | time.Duration](n, limit T) T { return min(n, cmp.Or(limit, n)) }

// judge reads the status that ended a pull.
func judge(status *nats.Msg, gotSome bool) error {
	code, description := status.Header.Get("Status"), status.Header.Get("Description")
	if code == "408" || code == "404" || code == "409" && gotSome {
		return nil
	}
	return fmt.Errorf("the consumer answered %s %s", code, description)
}
