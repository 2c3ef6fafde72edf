package jet_test

import (
	"errors"
	"fmt"
	"log/slog"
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
