package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"temblor/agent/station/cluster"
	"temblor/agent/station/cluster/brokertest"
	"temblor/agent/station/cluster/ledger"
	"temblor/agent/station/task"
)

func TestWorkSpreadsByLabel(t *testing.T) {
	program := walk(50, func() {})
	program.plan.Tasks[1].Labels = map[string]string{"role": "crawler"}
	r := newRig(t, program)
	await := func(counts string) {
		r.eventually("the stations have "+counts, func() bool { return r.taskCounts() == counts })
	}
	crawler := func(name string) func() {
		return r.joinAs(r.conn, cluster.Identity{Name: name, Lease: cluster.DefaultLease, Labels: map[string]string{"role": "crawler"}})
	}
	r.join("a")
	await("a=2")
	id := r.open("1")
	stop := crawler("b")
	await("a=1 b=3")
	stop()
	crawler("c")
	await("a=1 c=3")
	r.finish(id, numbers(0, 50)...)
}

func TestStateOutlivesSnapshotsAndStaysSmall(t *testing.T) {
	r := newRig(t, chain(behaviour{event: func(r *run, line string) error {
		if !r.set[line] {
			r.send(1, line[:3])
		}
		r.add(line)
		return nil
	}}))
	stop, id := r.join("a"), r.open()
	line := func(n int) string { return fmt.Sprintf("%03d", n) + strings.Repeat(".", 200<<10) }
	for n := range 40 {
		r.send(id, line(n%8))
		r.eventually("it is through", func() bool { return r.show(id).Streams[0].Depth == 0 })
		if n%13 == 12 {
			stop()
			stop = r.join("a")
		}
	}
	state, err := r.stream().ReadAll(r.ctx, r.deployment().Session(id).States())
	if must(t, err); len(state) > 30 {
		t.Errorf("8 keys are stored as %d messages", len(state))
	}
	r.finish(id, "000", "001", "002", "003", "004", "005", "006", "007")
}

func TestSourcesAreAcknowledgedHeldBackAndDrained(t *testing.T) {
	t.Parallel()
	var acknowledged, sunk atomic.Int64
	due := make(chan struct{})
	close(due)
	program := chain(behaviour{due: due, read: func(r *run) func(bool) {
		r.send(1, "0123456789")
		return func(committed bool) {
			if committed {
				acknowledged.Add(1)
			}
		}
	}}, behaviour{event: func(*run, string) error { sunk.Add(1); return nil }})
	program.plan.Tasks[0].Reads, program.plan.Tasks[1].Labels = true, map[string]string{"sink": "yes"}
	r := rigOn(t, embed(t), program, 110)
	r.join("a")
	r.eventually("the backlog is full", func() bool { return acknowledged.Load() >= 10 })
	time.Sleep(300 * time.Millisecond)
	if s := r.show("default@main"); acknowledged.Load() != 10 || s.Streams[1].Depth != 10 {
		t.Fatalf("%d were acknowledged: %+v", acknowledged.Load(), s)
	}
	if _, err := r.Close(r.ctx, "default@main", task.Instant); err == nil {
		t.Error("the default session was closed")
	}
	r.joinAs(r.conn, cluster.Identity{Name: "b", Lease: cluster.DefaultLease, Labels: map[string]string{"sink": "yes"}})
	r.eventually("the source goes on", func() bool { return acknowledged.Load() > 30 })
	must(t, r.Undeploy(r.ctx, cluster.Removal{Flow: "main", Timeout: patience}))
	if sunk.Load() < acknowledged.Load() {
		t.Errorf("%d were acknowledged, and %d reached the sink", acknowledged.Load(), sunk.Load())
	}
}

func TestDeployingAndUndeploying(t *testing.T) {
	r := newRig(t, chain(forward(1)))
	r.join("a")
	id := r.open("1")
	must(t, r.Deploy(r.ctx, task.Bundle{Flow: "main"}))
	if err := r.Deploy(r.ctx, task.Bundle{Flow: "main", Main: "other"}); err == nil || !strings.Contains(err.Error(), "undeploy it first") {
		t.Errorf("deploying over it gave %v", err)
	}
	r.close(id, task.Soft)
	if err := r.Undeploy(r.ctx, cluster.Removal{Flow: "main", Timeout: patience}); err == nil || !strings.Contains(err.Error(), "1 results") {
		t.Errorf("undeploying with results waiting gave %v", err)
	}
	must(t, r.Undeploy(r.ctx, cluster.Removal{Flow: "main", Force: true}))
	if _, err := r.Show(r.ctx, id); !errors.Is(err, task.ErrNoSession) {
		t.Errorf("showing its session gave %v", err)
	}
	r.eventually("the station lets go", func() bool { return r.taskCounts() == "a=0" })
	must(t, r.Deploy(r.ctx, task.Bundle{Flow: "main", Main: "other"}))
	r.finish(r.open("2"), "2")
}

// Two stations that share no view of the leases both believe that they hold the slot.
func TestTheCursorAloneFencesAStalledStation(t *testing.T) {
	var steps atomic.Int64
	stalled, resume := make(chan struct{}), make(chan struct{})
	r := newRig(t, chain(behaviour{event: func(r *run, line string) error {
		n := steps.Add(1)
		if n == 1 {
			close(stalled)
			<-resume
		}
		r.send(1, fmt.Sprint(line, " by step ", n))
		return nil
	}}))
	r.joinAs(r.conn, cluster.Identity{Name: "a", Lease: time.Hour})
	id := r.open("1")
	<-stalled
	// With its bells used up, the station looks at the leases again only in a quarter of an hour.
	cursor := r.deployment().Session(id).Cursor(ledger.Slot{})
	before, err := r.stream().Last(r.ctx, cursor)
	must(t, err)
	r.joinAs(r.conn, cluster.Identity{Name: "a", Lease: cluster.DefaultLease})
	r.eventually("the other has run it", func() bool { return r.show(id).Results == 1 })
	close(resume)
	if after, _ := r.stream().Last(r.ctx, cursor); after.Seq <= before.Seq {
		t.Error("the cursor has not moved")
	}
	time.Sleep(200 * time.Millisecond)
	r.finish(id, "1 by step 2")
}

// cutter relays TCP to a server, and cuts connections when told to.
type cutter struct {
	url string
	// cuts reports whether to drop what the server has just said, and the connection with it.
	cuts atomic.Pointer[func(said string) bool]
}

func newCutter(t *testing.T, url string) *cutter {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	c := &cutter{url: "nats://" + listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go c.relay(client, strings.TrimPrefix(url, "nats://"))
		}
	}()
	return c
}

func (c *cutter) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() { _, _ = io.Copy(server, client); server.Close() }()
	for buffer := make([]byte, 64<<10); ; {
		n, err := server.Read(buffer)
		if cuts := c.cuts.Load(); err != nil || cuts != nil && (*cuts)(string(buffer[:n])) {
			return
		}
		_, _ = client.Write(buffer[:n])
	}
}

func TestALostAnswerDoublesNothing(t *testing.T) {
	t.Parallel()
	url := brokertest.StartNATS(t, 1, "").URL()
	var steps atomic.Int64
	line := newCutter(t, url)
	r := rigOn(t, dial(t, line.url), chain(behaviour{event: func(r *run, line string) error { steps.Add(1); r.send(1, line); return nil }}), 0)
	loseNextAnswer := func(then func()) {
		var once sync.Once
		line.cuts.Store(new(func(said string) (cut bool) {
			if strings.Contains(said, `"batch":`) {
				once.Do(func() { cut = true; then() })
			}
			return cut
		}))
	}
	id, rival := r.open(), r.client(dial(t, url))
	// Another sender moves the entrance's cursor on before the first can look at it.
	loseNextAnswer(func() { _ = rival.Send(r.ctx, id, []byte("2\n")) })
	r.send(id, "1")
	r.join("a")
	r.eventually("they are through", func() bool { return r.show(id).Results == 2 })
	loseNextAnswer(func() {})
	must(t, rival.Send(r.ctx, id, []byte("3\n")))
	if r.finish(id, "1", "2", "3"); steps.Load() != 3 {
		t.Errorf("3 events took %d runs", steps.Load())
	}
}

func TestAnIdleStationTakesOverFromASilentOne(t *testing.T) {
	t.Parallel()
	url := brokertest.StartNATS(t, 1, "").URL()
	line := newCutter(t, url)
	var visits atomic.Int64
	r := rigOn(t, dial(t, url), walk(1000, func() {
		if visits.Add(1) == 100 {
			line.cuts.Store(new(func(string) bool { return true }))
		}
	}), 0)
	r.joinAs(dial(t, line.url), cluster.Identity{Name: "a", Lease: 2 * time.Second})
	r.joinAs(r.conn, cluster.Identity{Name: "b", Lease: 2 * time.Second})
	r.eventually("they share the work", func() bool { return r.taskCounts() == "a=2 b=2" })
	r.finish(r.open("1"), numbers(0, 1000)...)
	line.cuts.Store(nil)
	r.eventually("they share it again", func() bool { return r.taskCounts() == "a=2 b=2" })
	r.finish(r.open("1"), numbers(0, 1000)...)
}

func TestStationsComeAndGoWhileSessionsClose(t *testing.T) {
	r := newRig(t, walk(3000, func() {}))
	random, ids := rand.New(rand.NewPCG(1, 2)), []string{r.open("1"), r.open("2"), r.open("3")}
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	for _, id := range ids {
		_, _ = r.Close(ended, id, task.Soft)
	}
	stops := []func(){r.join("0"), r.join("1")}
	for n := 2; n < 20 && slices.ContainsFunc(ids, func(id string) bool { return r.show(id).State != task.Closed }); n++ {
		time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
		i := random.IntN(2)
		stops[i]()
		stops[i] = r.join(strconv.Itoa(n))
	}
	for _, id := range ids {
		r.finish(id, numbers(0, 3000)...)
	}
}
