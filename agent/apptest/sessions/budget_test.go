package sessions_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"temblor/agent/api"
	. "temblor/agent/apptest"
	"temblor/agent/station/cluster/brokertest"
	"temblor/agent/station/sessionapi"
)

func TestSessionsShareTheBudgetAtTheirEntrances(t *testing.T) {
	t.Parallel()
	const budget = 4 << 20
	home := NewHome(t)
	home.Serve(flowOf(query("job", Passthrough),
		connector("sink", `tcp_client with codec = "json", config = {"url": "`+brokertest.FreeAddress(t)+`"} end`),
		`connect /connector/door to /pipeline/job; connect /pipeline/job to /connector/sink;`), "--memory-budget", "4MiB", "--grace", "100ms")
	control, err := api.FindIn(home.Path("state"))
	Must(t, err)
	sessions, line := sessionapi.Client{API: control}, []byte(`"`+strings.Repeat("x", 16<<10)+`"`)
	// Nothing listens for the sink, so each session takes sends until its entrance shuts.
	const many = 40
	var senders sync.WaitGroup
	for range many {
		id, err := sessions.Open(t.Context(), "main")
		Must(t, err)
		Must(t, sessions.Send(t.Context(), id, line))
		senders.Go(func() {
			for err := error(nil); err == nil; {
				ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
				err = sessions.Send(ctx, id, line)
				cancel()
			}
		})
	}
	senders.Wait()
	list, err := sessions.List(t.Context())
	Must(t, err)
	queued := int64(0)
	for _, s := range list {
		s, err = sessions.Show(t.Context(), s.ID)
		Must(t, err)
		queued += s.Streams[0].Depth * int64(len(line))
	}
	overview, err := api.Get[api.Overview](t.Context(), control, api.OverviewPath)
	Must(t, err)
	if most := int64(budget + many*len(line)); queued > most || overview.MemoryBytes < queued {
		t.Fatalf("%d bytes are queued, of at most %d, and the status shows %d", queued, most, overview.MemoryBytes)
	}
}
