package jet_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"time"

	"temblor/agent/station/cluster/brokertest"
	"temblor/agent/station/cluster/jet"
	"temblor/codec/value"
	"temblor/pipeline/connector/natsclient"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dial(t testing.TB, url string) *jet.Conn {
	var settings natsclient.Settings
	must(t, settings.Servers.Bind(value.String(url)))
	conn, err := jet.Dial(t.Context(), settings, false, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func embed(t testing.TB) *jet.Conn {
	conn, err := jet.Embed(t.TempDir(), slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func create(t testing.TB, conn *jet.Conn) jet.Stream {
	must(t, conn.CreateStream(t.Context(), "test", "s.>"))
	return conn.Stream("test")
}

func TestConditionsAndPurging(t *testing.T) {
	ctx, s := t.Context(), create(t, embed(t))
	seq, err := s.Append(ctx, jet.Write{Subject: "s.work.a"}, jet.Write{Subject: "s.work.b"})
	must(t, err)
	closing := []jet.Write{{Subject: "s.gate", If: "s.gate"}, {Subject: "s.guard", If: "s.work.>"}}
	for _, through := range []uint64{0, seq - 1} {
		must(t, s.Purge(ctx, "s.work.*", through))
		if _, err := s.Append(ctx, closing...); !errors.Is(err, jet.ErrRefused) {
			t.Fatalf("with work left after purging through %d: %v", through, err)
		}
	}
	if gate, err := s.Last(ctx, "s.gate"); gate.Seq != 0 || err != nil {
		t.Fatalf("a refused batch left %+v, %v", gate, err)
	}
	must(t, s.Purge(ctx, "s.work.*", seq))
	_, err = s.Append(ctx, closing...)
	must(t, err)
}

// Rivals pass one token along, each step a batch that is conditional on a cursor, while a closer
// waits for the moment at which there is no token, and each server in turn is killed.
func TestIntegrationBatchesAreAtomicUnderKill(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for three elections")
	}
	servers := brokertest.StartNATS(t, 3, "")
	s := create(t, dial(t, servers.URL()))
	if status, _ := s.Status(t.Context()); status.Replicas != 3 {
		t.Fatalf("the stream has %d replicas", status.Replicas)
	}
	_, err := s.Put(t.Context(), jet.Write{Subject: "s.work.0"})
	must(t, err)

	ctx, stop := context.WithCancel(t.Context())
	var all sync.WaitGroup
	defer all.Wait()
	defer stop()
	steps := func() int {
		cursor, _ := s.Last(t.Context(), "s.cursor")
		n, _ := strconv.Atoi(string(cursor.Data))
		return n
	}
	for range 2 {
		s := dial(t, servers.URL()).Stream("test")
		all.Go(func() {
			for ctx.Err() == nil {
				cursor, _ := s.Last(ctx, "s.cursor")
				n, _ := strconv.Atoi(string(cursor.Data))
				next := []byte(strconv.Itoa(n + 1))
				if seq, err := s.Put(ctx, jet.Write{Subject: fmt.Sprint("s.work.", n%2)}, jet.Write{Subject: "s.log", Data: next},
					jet.Write{Subject: "s.cursor", Data: next, Replace: true, If: "s.cursor", IsAt: cursor.Seq}); err == nil {
					_ = s.Purge(ctx, "s.work.*", seq-3)
				}
			}
		})
	}
	all.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			if _, err := s.Put(ctx, jet.Write{Subject: "s.gate", If: "s.gate"}, jet.Write{Subject: "s.guard", If: "s.work.>"}); err == nil {
				t.Error("the closer found no work")
				return
			}
		}
	})
	progress := func() {
		for goal, began := steps()+50, time.Now(); steps() < goal; time.Sleep(10 * time.Millisecond) {
			if time.Since(began) > 2*time.Minute {
				t.Fatal("nothing is committed")
			}
		}
	}
	for i := range 3 {
		progress()
		servers.Kill(i)
		began := time.Now()
		progress()
		t.Logf("commits went on %v after server %d was killed", time.Since(began), i)
		servers.Start(i)
	}
	stop()
	all.Wait()

	committed := steps()
	log, err := s.ReadAll(t.Context(), "s.log")
	must(t, err)
	for i, m := range log {
		if string(m.Data) != strconv.Itoa(i+1) {
			t.Fatalf("entry %d of the log is %s", i+1, m.Data)
		}
	}
	if len(log) < committed || len(log) > steps() {
		t.Fatalf("the log has %d entries for %d commits", len(log), committed)
	}
}

// BenchmarkPurge commits a small step and purges its input, beside state that stays.
func BenchmarkPurge(b *testing.B) {
	for _, servers := range []int{0, 1, 3} {
		b.Run(fmt.Sprint("servers=", servers), func(b *testing.B) {
			var s jet.Stream
			if servers == 0 {
				s = create(b, embed(b))
			} else {
				s = create(b, dial(b, brokertest.StartNATS(b, servers, "").URL()))
			}
			var cursor uint64
			var purging time.Duration
			data := make([]byte, 4096)
			for b.Loop() {
				var err error
				cursor, err = s.Put(b.Context(), jet.Write{Subject: "s.work", Data: data}, jet.Write{Subject: "s.log", Data: data},
					jet.Write{Subject: "s.cursor", Replace: true, If: "s.cursor", IsAt: cursor})
				must(b, err)
				began := time.Now()
				must(b, s.Purge(b.Context(), "s.work", cursor))
				purging += time.Since(began)
			}
			b.ReportMetric(float64(b.N)/purging.Seconds(), "purges/s")
		})
	}
}
