package agent

import (
	"context"
	"slices"

	"temblor/agent/worker"
)

// task is a source's or a sink's goroutine. The zero task was never started, and is over.
type task struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func startTask(run func(ctx context.Context)) task {
	ctx, cancel := context.WithCancel(context.Background())
	t := task{cancel, make(chan struct{})}
	go func() {
		defer close(t.done)
		run(ctx)
	}()
	return t
}

func (t task) stop() {
	if t.cancel != nil {
		t.cancel()
	}
}

// await reports whether the task ended before ctx.
func (t task) await(ctx context.Context) bool {
	if t.done == nil {
		return true
	}
	select {
	case <-t.done:
		return true
	case <-ctx.Done():
		return false
	}
}

func (a *Agent) workerOptions() worker.Options {
	return worker.Options{Budget: a.budget, Limits: a.Limits, Instance: a.Instance, StepClock: a.StepClock, Routes: a.Routes, Keep: a.Keep}
}

// start runs an opened deployment, whose inlets are all detached.
func (a *Agent) start(d *deployment) error {
	for _, sources := range worker.Partition(d.wire()) {
		g, err := worker.Start(sources, a.workerOptions())
		if err != nil {
			return err
		}
		d.groups = append(d.groups, g)
	}
	for _, g := range d.groups {
		for _, s := range g.Sources() {
			s.Inlet.Attach(g.Push)
		}
	}
	for _, c := range d.connectors {
		if !c.started {
			a.launch(c)
		}
	}
	a.current.Store(d)
	return nil
}

func (a *Agent) watch(d *deployment) {
	d.watching.stop()
	d.watching = startTask(func(ctx context.Context) { a.watchInput(ctx, d) })
}

func (a *Agent) launch(c *instance) {
	c.started = true
	if c.sink != nil {
		c.writing = startTask(func(ctx context.Context) {
			if err := c.Sink.Write(ctx, c.sink.Outlet, c.inlet); err != nil && ctx.Err() == nil {
				c.sink.Outlet.SetProblem(err)
				a.fail(c, "the sink has stopped; its sources are held back", err)
			}
		})
	}
	// A listener that only sends still has to accept its peers.
	if c.Source != nil && (c.usage.reads || c.usage.writes) {
		c.reading = startTask(func(ctx context.Context) {
			if err := c.Source.Read(ctx, c.inlet); err != nil && ctx.Err() == nil {
				c.inlet.SetProblem(err)
				a.fail(c, "the source has stopped; what it had read is delivered", err)
			}
		})
	}
}

func (a *Agent) fail(c *instance, message string, err error) {
	a.root().failed.Store(true)
	a.part.noteFailure(c, err)
	c.env.Log.Error(message, "error", err)
}

// watchInput flushes each group when the last of its sources ends, and signals when all have.
func (a *Agent) watchInput(ctx context.Context, d *deployment) {
	watchers := make([]task, len(d.groups))
	for i, g := range d.groups {
		watchers[i] = startTask(func(ctx context.Context) {
			if a.awaitEnd(ctx, d, g) {
				g.Flush(func(p *worker.Pipeline) bool { return a.flushes(d, p, true) })
			}
		})
		defer watchers[i].stop()
	}
	if !slices.ContainsFunc(watchers, func(t task) bool { return !t.await(ctx) }) && a.Host.AwaitInput(ctx) && a.awaitQueues(ctx, d) {
		select {
		case a.finished <- struct{}{}:
		default:
		}
	}
}

// awaitQueues reports whether everything has passed through the disk queues before ctx ended.
func (a *Agent) awaitQueues(ctx context.Context, d *deployment) bool {
	queues := slices.DeleteFunc(slices.Clone(d.connectors), func(c *instance) bool { return c.CaughtUp == nil })
	moving := func() bool {
		return !a.budget.Idle() || slices.ContainsFunc(queues, func(c *instance) bool { return !c.CaughtUp(ctx) }) || !a.budget.Idle()
	}
	for len(queues) > 0 && a.budget.Await(ctx, a.budget.Idle) == nil {
		if moving() {
			continue
		}
		// A window after one queue may feed another.
		for _, g := range d.groups {
			g.Flush(func(p *worker.Pipeline) bool { return a.flushes(d, p, true) })
		}
		if !moving() {
			break
		}
	}
	return ctx.Err() == nil
}

// flushes reports whether a pipeline's open windows are emitted at an end, which may be the one
// that its flow arranges for itself.
func (a *Agent) flushes(d *deployment, p *worker.Pipeline, arranged bool) bool {
	endsItself := func(c *instance) bool { return c.Flow == p.Flow && c.typeName == "exit" && c.usage.writes }
	abrupt := a.AbruptExit && arranged && slices.ContainsFunc(d.connectors, endsItself)
	return !a.KeepWindowsOpen && !abrupt
}

// awaitEnd reports whether a group has input of its own, once all of that has ended. What a sink
// answers, or a queue repeats, follows from other input, so it is not waited for.
func (a *Agent) awaitEnd(ctx context.Context, d *deployment, g *worker.Group) (ended bool) {
	ended = true
	for _, s := range g.Sources() {
		switch c := d.connector(s.Flow, s.Name); {
		case !c.usage.reads:
		case c.CaughtUp != nil && c.usage.writes:
			ended = false
		case c.Source != nil:
			ended = c.reading.await(ctx) && ended
		case !c.usage.writes:
			ended = c.writing.await(ctx) && ended
		default:
			ended = false
		}
	}
	return ended
}
