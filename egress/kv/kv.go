// Package kv is a durable, ordered key-value store that pipelines drive with `$kv` metadata.
//
// One goroutine runs the commands in order. All that are waiting share a transaction, and so one
// sync; their responses leave, and they are acknowledged, only after it commits. A scan too large
// for one round goes on in the next, before any later command.
//
// Answers may lead back here as commands. Those go ahead of the others when there is no room for more
// answers, as it is they that take it up.
package kv

import (
	"context"
	"errors"
	"strings"

	"go.etcd.io/bbolt"

	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/msgpack"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// Config is the connector's settings.
type Config struct {
	Path string `config:"path|dir" doc:"The store's folder, which is made if need be. By default it is under the state folder."`
}

// Type returns the `kv` connector.
func Type() connector.Type {
	return connector.Define(connector.Type{
		Name: "kv", Structured: true,
		Doc: "A durable store of JSON values under string or binary keys. `$kv` is the command: `{\"get\": KEY}`; `{\"put\": KEY}`, which stores the event; " +
			"`{\"swap\": KEY}` and `{\"delete\": KEY}`, which answer with the old value; `{\"cas\": KEY, \"old\": VALUE}`, which stores the event only if " +
			"the key holds `old`, or without `old` if it holds nothing; and `{\"scan\": FROM, \"end\": BEFORE}`, which answers once for each key, in order. " +
			"Answers leave by `out`, with `$kv.op`, the key as binary in `$kv.ok`, and the command's `$correlation`. A command that fails goes to `err`, with `$error`. " +
			"A write is answered and acknowledged only once it is on disk.",
	}, Config{}, func(c Config, env *connector.Env) (*connector.Connector, error) {
		correlations, err := msgpack.New(value.Null(), env.Limits)
		s, values := &sink{Config: c, env: env, correlations: correlations}, json.Styled(json.Style{Sorted: true}, env.Limits)
		return &connector.Connector{
			Sink: s, Resource: s, Responds: true, Codec: values, Describe: s.describe,
			NewAddresser: func() connector.Addresser {
				return &addresser{values: values.NewEncoder(), correlations: correlations.NewEncoder()}
			},
		}, err
	})
}

type sink struct {
	Config
	env          *connector.Env
	correlations codec.Codec
	db           *bbolt.DB
}

func (s *sink) Open() (err error) {
	if s.Path == "" {
		if s.Path, err = s.env.StateDir(); err != nil {
			return err
		}
	}
	s.db, err = openStore(s.Path)
	return err
}

func (s *sink) Close() error { return s.db.Close() }

func (s *sink) Write(ctx context.Context, out *connector.Outlet, in *connector.Inlet) error {
	stream := in.Open(connector.StreamOptions{Sole: true, Origin: event.Origin{Scheme: "tremor-kv", Path: strings.Split(s.Path, "/")}})
	defer stream.Close()
	r, failures := round{sink: s}, 0
	work := backlog{out: out, stream: stream}
	trouble := connector.Trouble{
		Log: s.env.Log, SetProblem: out.SetProblem, Began: "cannot write to the store; commands wait", Ended: "writing to the store again",
	}
	for q := work.next(ctx); q != nil; q = work.next(ctx) {
		err := r.execute(q)
		if errors.Is(err, errDamaged) {
			return err
		}
		if trouble.Set(err); err != nil {
			failures++
			s.env.Counters.Retries.Add(1)
			_ = s.env.Reconnect.Sleep(ctx, failures)
			continue
		}
		failures = 0
		r.publish(stream)
		q.settle(r.done, r.resume)
	}
	return nil
}
