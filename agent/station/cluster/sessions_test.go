package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"temblor/agent/station/task"
)

func TestSessionsWalkApartAndAreFreed(t *testing.T) {
	r := newRig(t, walk(2000, func() {}))
	r.join("a")
	r.join("b")
	first, second := r.open("1"), r.open("7", "7")
	r.finish(first, numbers(0, 2000)...)
	r.finish(second, numbers(0, 2000)...)
	r.eventually("the storage is freed", func() bool {
		status, err := r.stream().Status(r.ctx)
		return err == nil && status.Messages == 0
	})
	if all, err := r.List(r.ctx); err != nil || len(all) != 2 || all[0].ID != first || all[1].State != task.Closed {
		t.Errorf("listed %+v, %v", all, err)
	}
	if again := r.receive(first); again != nil {
		t.Errorf("received again: %v", again)
	}
	if err := r.Send(r.ctx, first, []byte("1\n")); !errors.Is(err, task.ErrNotOpen) {
		t.Errorf("a send to a closed session gave %v", err)
	}
}

func TestUnknownNames(t *testing.T) {
	r := newRig(t, chain(forward(1)))
	r.open()
	if _, err := r.Open(r.ctx, "other.*"); !errors.Is(err, task.ErrNoFlow) {
		t.Errorf("opening gave %v", err)
	}
	for _, id := range []string{"", "*", ">", "a b", "nosuchsession"} {
		if _, err := r.Show(r.ctx, id); !errors.Is(err, task.ErrNoSession) {
			t.Errorf("showing %q gave %v", id, err)
		}
	}
}

func TestEverySendIsEitherRefusedOrRun(t *testing.T) {
	r := newRig(t, chain(forward(1)))
	r.join("a")
	id := r.open()
	var senders sync.WaitGroup
	accepted := make([][]string, 3)
	for i := range accepted {
		client := r.client(r.conn)
		senders.Go(func() {
			for n := 0; ; n++ {
				line := fmt.Sprint(i, "-", n)
				if err := client.Send(r.ctx, id, []byte(line+"\n")); err != nil {
					if !errors.Is(err, task.ErrNotOpen) {
						t.Error(err)
					}
					return
				}
				accepted[i] = append(accepted[i], line)
			}
		})
	}
	r.eventually("some are through", func() bool { return r.show(id).Results > 10 })
	r.close(id, task.Soft)
	senders.Wait()
	r.finish(id, slices.Concat(accepted...)...)
}

func window(flush func(r *run, sum int)) behaviour {
	return behaviour{event: func(r *run, line string) error { r.add(line); return nil }, flush: func(r *run) {
		sum := 0
		for line := range r.set {
			n, _ := strconv.Atoi(line)
			sum += n
		}
		flush(r, sum)
	}}
}

func TestWindowsAreFlushedWholeAndUpstreamFirst(t *testing.T) {
	first := window(func(r *run, sum int) { r.send(1, strconv.Itoa(sum)) })
	first.event = func(r *run, line string) error { r.add(line); r.send(1, line); return nil }
	r := newRig(t, chain(first, window(func(r *run, sum int) { r.send(2, strconv.Itoa(sum)) })))
	stop := r.join("a")
	id := r.open("1", "2")
	r.eventually("the queues are empty", func() bool { s := r.show(id); return s.Streams[0].Depth+s.Streams[1].Depth == 0 })
	stop()
	r.send(id, "4")
	r.join("b")
	r.finish(id, "14")
}

func TestAFlushMayFeedACycle(t *testing.T) {
	program := chain(window(func(r *run, sum int) {
		if r.send(1, strconv.Itoa(sum)); sum > 1 {
			r.send(2, strconv.Itoa(sum-1))
		}
	}))
	program.plan.Pipes = append(program.plan.Pipes, pipe(0, 0))
	r := newRig(t, program)
	r.join("a")
	r.finish(r.open("2", "3"), numbers(1, 6)...)
}

// gated passes each event on once it is told to, and says when it has one.
func gated(entered, proceed chan string) behaviour {
	return behaviour{event: func(r *run, line string) error {
		entered <- line
		select {
		case <-proceed:
			r.send(1, line)
		case <-r.ctx.Done():
			entered <- "cancelled"
		}
		return r.ctx.Err()
	}}
}

func TestHardFinishesTheStepInHand(t *testing.T) {
	entered, proceed := make(chan string, 9), make(chan string)
	r := newRig(t, chain(gated(entered, proceed)))
	r.join("a")
	id := r.open("1")
	<-entered
	r.send(id, "2", "3")
	brief, cancel := context.WithTimeout(r.ctx, time.Second)
	defer cancel()
	if s, err := r.Close(brief, id, task.Hard); !errors.Is(err, context.DeadlineExceeded) || s.State != task.Draining ||
		s.Streams[0].Depth != 3 || !slices.Equal(s.Streams[0].Stations, []string{"a"}) {
		t.Fatalf("while the step runs: %+v, %v", s, err)
	}
	close(proceed)
	// The station may not have heard of the close in time, but each event is a result or is counted.
	s := r.close(id, task.Soft)
	if got := r.receive(id); s.Mode != task.Hard || len(got) == 0 || got[0] != "1" || int64(len(got))+s.Discarded != 3 {
		t.Errorf("closed as %+v with %v", s, got)
	}
}

func TestInstantOvertakesSoftAndCancels(t *testing.T) {
	entered := make(chan string, 9)
	r := newRig(t, chain(gated(entered, nil)))
	r.join("a")
	id := r.open("1", "2")
	<-entered
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	if s, err := r.Close(ended, id, task.Soft); !errors.Is(err, context.Canceled) || s.State != task.Draining {
		t.Fatalf("soft: %+v, %v", s, err)
	}
	if s := r.close(id, task.Instant); s.Discarded != 2 || s.Mode != task.Instant || <-entered != "cancelled" {
		t.Errorf("instant: %+v", s)
	}
}

func TestHarshClosesEndAnEndlessCycle(t *testing.T) {
	var rounds atomic.Int64
	program := chain(forward(1), behaviour{event: func(r *run, line string) error { rounds.Add(1); r.send(3, line); return nil }})
	program.plan.Pipes = append(program.plan.Pipes, pipe(1, 0))
	r := newRig(t, program)
	r.join("a")
	r.join("b")
	for _, mode := range []task.CloseMode{task.Hard, task.Instant} {
		id, goal := r.open("1", "2", "3"), rounds.Load()+30
		r.eventually("it goes round", func() bool { return rounds.Load() > goal })
		began := time.Now()
		if s := r.close(id, mode); s.Discarded != 3 {
			t.Errorf("%s: %+v", mode, s)
		}
		t.Logf("%s took %v", mode, time.Since(began))
	}
}

func TestHardNeedsNoStation(t *testing.T) {
	r := newRig(t, chain(forward(1)))
	if s := r.close(r.open("1", "2"), task.Hard); s.Discarded != 2 {
		t.Errorf("%+v", s)
	}
}

func TestAStepThatKeepsFailingFailsOnlyItsSession(t *testing.T) {
	var tries atomic.Int64
	r := newRig(t, chain(behaviour{event: func(r *run, line string) error {
		if line == "bad" || line == "shaky" && tries.Add(1) < 3 {
			return errors.New("it is " + line)
		}
		r.send(1, line)
		return nil
	}}))
	r.join("a")
	bad := r.open("bad")
	r.finish(r.open("shaky"), "shaky")
	if s := r.close(bad, task.Soft); s.Failure != "it is bad" || s.Discarded != 1 {
		t.Errorf("%+v", s)
	}
}

func TestAResultStaysUntilItIsDelivered(t *testing.T) {
	r := newRig(t, chain(forward(1)))
	r.join("a")
	id, refusal := r.open("1"), errors.New("no room")
	r.close(id, task.Soft)
	if err := r.Receive(r.ctx, id, func([]byte) error { return refusal }); !errors.Is(err, refusal) {
		t.Fatal(err)
	}
	r.finish(id, "1")
}

func TestEventsAndChangesLargerThanAMessage(t *testing.T) {
	r := newRig(t, chain(behaviour{event: func(r *run, line string) error {
		if !r.set[line] {
			r.add(line)
			r.send(1, line)
		}
		return nil
	}}))
	stop := r.join("a")
	var lines []string
	for _, size := range []int{1<<20 - 4100, 1 << 20, 9 << 20, 3} {
		lines = append(lines, strings.Repeat(strconv.Itoa(size%10), size))
	}
	id := r.open(lines...)
	r.eventually("they are through", func() bool { return r.show(id).Results == 4 })
	stop()
	r.join("b")
	r.send(id, lines...)
	r.finish(id, lines...)
}

func TestSendWaitsWhileTheSessionIsBehind(t *testing.T) {
	t.Parallel()
	r := rigOn(t, embed(t), chain(forward(1)), 100)
	id := r.open(numbers(0, 50)...)
	brief, cancel := context.WithTimeout(r.ctx, 300*time.Millisecond)
	defer cancel()
	if err := r.Send(brief, id, []byte("late\n")); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a send to a full session gave %v", err)
	}
	r.join("a")
	r.send(id, numbers(50, 100)...)
	r.finish(id, numbers(0, 100)...)
}
