//go:build integration

package jet_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"temblor/agent/station/cluster/brokertest"
	"temblor/agent/station/cluster/jet"
)

// Rivals pass one token along, each step a batch that is conditional on a cursor, while a closer
// waits for the moment at which there is no token, and each server in turn is killed.
func TestIntegrationBatchesAreAtomicUnderKill(t *testing.T) {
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
