package jet

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Message is a stored message. Its Seq is 0 if there is none.
type Message struct {
	Subject string    `json:"subject"`
	Seq     uint64    `json:"seq"`
	Data    []byte    `json:"data"`
	Time    time.Time `json:"time"`
}

type getRequest struct {
	Seq      uint64   `json:"seq,omitempty"`
	Last     string   `json:"last_by_subj,omitempty"`
	Next     string   `json:"next_by_subj,omitempty"`
	LastEach []string `json:"multi_last,omitempty"`
	Batch    int      `json:"batch,omitempty"`
	MaxBytes int      `json:"max_bytes,omitempty"`
}

// askAgain is how long a replica has to begin its answer before another is asked as well.
const askAgain = 50 * time.Millisecond

var errBehind = errors.New("the replica that answered is behind, or its answer was cut")

// Last asks the leader for the last message that filter matches.
func (s Stream) Last(ctx context.Context, filter string) (Message, error) {
	return s.fromLeader(ctx, getRequest{Last: filter})
}

func (s Stream) fromLeader(ctx context.Context, request getRequest) (Message, error) {
	response, err := call[struct{ Message Message }](ctx, s, "STREAM.MSG.GET", request)
	if hasCode(err, jetstream.JSErrCodeMessageNotFound) {
		return Message{}, nil
	}
	return response.Message, err
}

// Read returns, in order, the first messages after a sequence that filter matches, until they have
// passed maxBytes. It returns none only if there are none.
func (s Stream) Read(ctx context.Context, filter string, after uint64, maxBytes int) ([]Message, error) {
	limited, cancel := context.WithTimeout(ctx, firstTimeout)
	defer cancel()
	if messages, _ := s.fromReplica(limited, getRequest{Seq: after + 1, Next: filter, Batch: 1024, MaxBytes: maxBytes}); len(messages) > 0 {
		return messages, nil
	}
	m, err := s.fromLeader(ctx, getRequest{Seq: after + 1, Next: filter})
	if m.Seq == 0 {
		return nil, err
	}
	return []Message{m}, nil
}

// ReadAll returns all the messages that filter matches. A subject whose message is replaced
// meanwhile may come twice, the later one last.
func (s Stream) ReadAll(ctx context.Context, filter string) (all []Message, err error) {
	for after := uint64(0); ; after = all[len(all)-1].Seq {
		more, err := s.Read(ctx, filter, after, 4<<20)
		if len(more) == 0 {
			return all, err
		}
		all = append(all, more...)
	}
}

// LastOfEach returns the last message of each of up to 1,024 subjects, as they all were at one
// moment since the call.
func (s Stream) LastOfEach(ctx context.Context, filter string) ([]Message, error) {
	var newest Message
	return Persist(ctx, func(attempt context.Context) (messages []Message, err error) {
		if newest.Seq == 0 {
			if newest, err = s.Last(ctx, filter); newest.Seq == 0 {
				return nil, err
			}
		}
		messages, err = s.fromReplica(attempt, getRequest{LastEach: []string{filter}})
		if err == nil && messages[len(messages)-1].Seq < newest.Seq {
			err = errBehind
		}
		if err != nil {
			newest = Message{} // they may have been purged
		}
		return messages, err
	})
}

// askReplicas returns the first message of an answer, and the subscription on which the rest follow.
// A server that has gone silent still gets its share of requests until its peers give it up, so the
// request is repeated until some replica begins to answer.
func (s Stream) askReplicas(ctx context.Context, request getRequest) (*nats.Msg, *nats.Subscription, error) {
	nc := s.conn.nc
	inbox := nc.NewInbox() + "."
	replies, err := nc.SubscribeSync(inbox + "*")
	body, _ := json.Marshal(request)
	for n := 1; err == nil; n++ {
		if err = nc.PublishRequest("$JS.API.DIRECT.GET."+s.name, inbox+strconv.Itoa(n), body); err != nil {
			break
		}
		brief, cancel := context.WithTimeout(ctx, time.Duration(n)*askAgain)
		var first *nats.Msg
		first, err = replies.NextMsgWithContext(brief)
		if cancel(); err == nil {
			return first, replies, nil
		}
		if errors.Is(err, context.DeadlineExceeded) {
			err = ctx.Err()
		}
	}
	_ = replies.Unsubscribe()
	return nil, nil, err
}

// fromReplica returns at least one message, or an error with as many as came without a gap.
func (s Stream) fromReplica(ctx context.Context, request getRequest) (messages []Message, err error) {
	first, replies, err := s.askReplicas(ctx, request)
	if err != nil {
		return nil, err
	}
	defer replies.Unsubscribe() //nolint:errcheck // it fails only if the connection is closed
	previous := uint64(0)
	for reply := first; err == nil; reply, err = replies.NextMsgWithContext(ctx) {
		if reply.Subject != first.Subject {
			continue
		}
		status := reply.Header.Get("Status")
		if number(reply, jetstream.LastSequenceHeader) != previous || status != "" && (status != "204" || previous == 0) {
			return messages, errBehind
		}
		if status != "" {
			return messages, nil
		}
		stored, _ := time.Parse(time.RFC3339Nano, reply.Header.Get(jetstream.TimeStampHeaer))
		previous = number(reply, jetstream.SequenceHeader)
		messages = append(messages, Message{reply.Header.Get(jetstream.SubjectHeader), previous, reply.Data, stored})
	}
	return messages, err
}

func number(m *nats.Msg, header string) uint64 {
	n, _ := strconv.ParseUint(m.Header.Get(header), 10, 64)
	return n
}

// Subjects asks the leader how many messages each subject that filter matches has.
func (s Stream) Subjects(ctx context.Context, filter string) (map[string]uint64, error) {
	type request struct {
		Filter string `json:"subjects_filter"`
		Offset int    `json:"offset"`
	}
	type page struct {
		Total int
		State struct{ Subjects map[string]uint64 }
	}
	all := map[string]uint64{}
	for offset := 0; ; {
		p, err := call[page](ctx, s, "STREAM.INFO", request{filter, offset})
		maps.Copy(all, p.State.Subjects)
		if offset += len(p.State.Subjects); err != nil || offset >= p.Total || len(p.State.Subjects) == 0 {
			return all, err
		}
	}
}
