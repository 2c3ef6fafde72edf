package kv

import (
	"bytes"
	"cmp"
	"fmt"

	"go.etcd.io/bbolt"

	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/connector"
)

const (
	// bbolt splits its nodes only at a commit, so inserts get slower as a transaction grows.
	roundCommands = 4096
	roundBytes    = connector.ReadSize
	null          = "null"
)

// A round is one transaction, and the responses that wait for it to commit.
type round struct {
	*sink
	values *bbolt.Bucket
	wrote  bool
	key    []byte

	// done is how many commands are finished. If the next is a scan, it has got as far as resume.
	done      int
	resume    []byte
	responses []response
	text      []byte
}

// response is a value and then a note, in round.text.
type response struct {
	noteStart, end int
	fault          error
}

// execute runs the first commands of q. After an error, none has had any effect.
func (r *round) execute(q *queue) error {
	r.wrote, r.done, r.resume, r.responses = false, 0, q.resume, r.responses[:0]
	if r.text = r.text[:0]; cap(r.text) > 4*roundBytes {
		r.text = nil
	}
	return guarded(func() error {
		tx, err := r.db.Begin(true)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		r.values = tx.Bucket([]byte(valuesBucket))
		for p, i := range q.messages {
			c := readCommand(p.Envelope(i))
			if err := r.apply(&c, p.Payload(i)); err != nil {
				return err
			}
			if r.resume == nil {
				r.done++
			}
			if r.resume != nil || r.done == roundCommands || len(r.text) >= roundBytes {
				break
			}
		}
		if !r.wrote {
			return nil
		}
		return tx.Commit()
	})
}

func (r *round) apply(c *command, payload []byte) error {
	r.key = append(append(r.key[:0], keyPrefix), c.key...)
	switch c.operation {
	case scan:
		r.scan(c)
		return nil
	case put:
		r.respond(c, payload)
	case cas:
		if found := r.values.Get(r.key); !r.expected(c, found) {
			// Tremor's words, which name the new value as the one expected.
			cause := fmt.Errorf("CAS error: expected %s but found %s.", r.show(payload), r.show(found)) //nolint:staticcheck // see above
			r.text = append(r.text, payload...)
			r.responses = append(r.responses, response{len(r.text), len(r.text), r.refuse(c, cause)})
			return nil
		}
		r.respond(c, nil)
	default:
		old := r.values.Get(r.key)
		if r.respond(c, old); c.operation == get || c.operation == remove && old == nil {
			return nil
		}
	}
	if r.wrote = true; c.operation == remove {
		return r.values.Delete(r.key)
	}
	return r.values.Put(r.key, payload)
}

// expected reports whether a cas may go ahead. To a script, a missing value and null look alike.
func (r *round) expected(c *command, found []byte) bool {
	if !c.bounded || found == nil {
		return found == nil && (!c.bounded || string(c.operand) == null)
	}
	return bytes.Equal(c.operand, found) || value.Equal(r.parse(c.operand), r.parse(found))
}

func (r *round) parse(text []byte) value.Value {
	v, _ := json.Parse(value.Borrow(text), nil, r.env.Limits)
	return v
}

func (r *round) show(text []byte) string {
	if v := r.parse(text); v.Kind() == value.KindString {
		return v.Str()
	}
	return cmp.Or(string(text), null)
}

func (r *round) scan(c *command) {
	from := r.key
	if r.resume != nil {
		from, r.resume = r.resume, nil
	}
	cursor := r.values.Cursor()
	for key, v := cursor.Seek(from); key != nil && r.env.Reads && (!c.bounded || bytes.Compare(key[1:], c.operand) < 0); key, v = cursor.Next() {
		if len(r.text) >= roundBytes {
			r.resume = bytes.Clone(key)
			return
		}
		c.key = key[1:]
		r.respond(c, v)
	}
}

func (r *round) respond(c *command, text []byte) {
	if !r.env.Reads {
		return
	}
	if r.text = append(r.text, text...); text == nil {
		r.text = append(r.text, null...)
	}
	noteStart, note := len(r.text), command{operation: c.operation, key: c.key, correlation: c.correlation}
	r.text = note.append(r.text)
	r.responses = append(r.responses, response{noteStart, len(r.text), nil})
}

func (r *round) publish(stream *connector.Stream) {
	start := 0
	for _, response := range r.responses {
		if text := r.text[start:response.noteStart]; response.fault != nil {
			stream.Reject(text, response.fault)
		} else {
			stream.Annotate(nil, r.text[response.noteStart:response.end])
			stream.Record(text, 0)
		}
		start = response.end
	}
	stream.Flush()
}
