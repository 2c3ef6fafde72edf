package cluster_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"temblor/agent/station/cluster"
	"temblor/agent/station/cluster/jet"
	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
	"temblor/codec/value"
	"temblor/pipeline/connector/natsclient"
)

// patience is used up only by a failing test.
const patience = 90 * time.Second

// rig is a JetStream with one program deployed, and a client.
type rig struct {
	*cluster.Client
	t       testing.TB
	ctx     context.Context
	conn    *jet.Conn
	options cluster.Options
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func embed(t testing.TB) *jet.Conn {
	conn, err := jet.Embed(t.TempDir(), slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func dial(t testing.TB, url string) *jet.Conn {
	var settings natsclient.Settings
	must(t, settings.Servers.Bind(value.String(url)))
	conn, err := jet.Dial(t.Context(), settings, true, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func newRig(t *testing.T, program task.Program) *rig {
	t.Parallel()
	return rigOn(t, embed(t), program, 0)
}

func rigOn(t testing.TB, conn *jet.Conn, program task.Program, backlog int64) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, conn: conn, options: cluster.Options{
		Compile: func(task.Bundle) (task.Program, error) { return program, nil },
		Log:     slog.New(slog.NewTextHandler(t.Output(), nil)), Backlog: backlog,
	}}
	if _, benchmark := t.(*testing.B); benchmark {
		r.options.Log = slog.New(slog.DiscardHandler)
	}
	r.Client = r.client(conn)
	must(t, r.Deploy(ctx, task.Bundle{Flow: "main"}))
	return r
}

func (r *rig) client(conn *jet.Conn) *cluster.Client {
	c, err := cluster.NewClient(r.ctx, conn, r.options)
	must(r.t, err)
	r.t.Cleanup(c.Release)
	return c
}

// join starts a station, and returns a function that stops it without finishing anything.
func (r *rig) join(name string) (stop func()) {
	return r.joinAs(r.conn, cluster.Identity{Name: name, Lease: cluster.DefaultLease})
}

func (r *rig) joinAs(conn *jet.Conn, who cluster.Identity) (stop func()) {
	s, err := r.client(conn).Join(r.ctx, who)
	must(r.t, err)
	stop = func() {
		ended, cancel := context.WithCancel(r.ctx)
		cancel()
		s.Leave(ended)
	}
	r.t.Cleanup(stop)
	return stop
}

// open opens a session and sends it lines.
func (r *rig) open(lines ...string) string {
	r.t.Helper()
	id, err := r.Open(r.ctx, "main")
	must(r.t, err)
	r.send(id, lines...)
	return id
}

func (r *rig) send(id string, lines ...string) {
	r.t.Helper()
	if len(lines) > 0 {
		must(r.t, r.Send(r.ctx, id, []byte(strings.Join(lines, "\n")+"\n")))
	}
}

func (r *rig) close(id string, mode task.CloseMode) task.Session {
	r.t.Helper()
	s, err := r.Close(r.ctx, id, mode)
	if err != nil || s.State != task.Closed {
		r.t.Fatalf("closing: %v: %+v", err, s)
	}
	return s
}

func (r *rig) show(id string) task.Session {
	r.t.Helper()
	s, err := r.Show(r.ctx, id)
	must(r.t, err)
	return s
}

func (r *rig) receive(id string) (lines []string) {
	r.t.Helper()
	must(r.t, r.Receive(r.ctx, id, func(some []byte) error {
		lines = append(lines, strings.Split(strings.TrimSuffix(string(some), "\n"), "\n")...)
		return nil
	}))
	return lines
}

// finish closes softly, and checks the results, in any order.
func (r *rig) finish(id string, want ...string) {
	r.t.Helper()
	if s := r.close(id, task.Soft); s.Discarded != 0 || s.Results != int64(len(want)) {
		r.t.Errorf("closed as %+v, want %d results", s, len(want))
	}
	if got := r.receive(id); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		r.t.Fatalf("received %d results, want %d: %.200q", len(got), len(want), strings.Join(got, " "))
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	for ; !holds(); time.Sleep(10 * time.Millisecond) {
		if r.ctx.Err() != nil {
			r.t.Fatal("gave up waiting until " + what)
		}
	}
}

func (r *rig) deployment() ledger.Deployment {
	m, err := r.conn.Bucket(ledger.Registry).Last(r.ctx, ledger.FlowKey("main"))
	must(r.t, err)
	flow, err := ledger.Decode[ledger.Flow](m.Data)
	must(r.t, err)
	return flow.Deployment
}

func (r *rig) stream() jet.Stream { return r.conn.Stream(r.deployment().Stream()) }

// taskCounts returns how many slots each live station holds.
func (r *rig) taskCounts() string {
	stations, err := r.Stations(r.ctx)
	must(r.t, err)
	var counts []string
	for _, s := range stations {
		counts = append(counts, fmt.Sprint(s.Name, "=", len(s.Tasks)))
	}
	return strings.Join(counts, " ")
}

func numbers(from, to int) (lines []string) {
	for n := from; n < to; n++ {
		lines = append(lines, fmt.Sprint(n))
	}
	return lines
}
