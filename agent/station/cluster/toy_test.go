package cluster_test

import (
	"bytes"
	"context"
	"hash/crc32"
	"iter"
	"strconv"
	"strings"

	"temblor/agent/station/task"
	"temblor/codec/value"
)

// toy is a task.Program whose events are lines, and whose state is a set of lines.
type toy struct {
	plan  task.Plan
	tasks []behaviour
}

// behaviour is what one task of a toy does.
type behaviour struct {
	event func(r *run, line string) error
	// flush, if set, makes the task a window: it is holding while its set is not empty.
	flush func(r *run)
	// due and read, if set, are a source or a tick.
	due  chan struct{}
	read func(r *run) (settle func(bool))
}

func pipe(from, to int) task.Pipe {
	return task.Pipe{Name: strconv.Itoa(from) + " to " + strconv.Itoa(to), From: from, To: to, Transport: "nats", Config: value.Null()}
}

// chain is door, tasks, door. Pipe i leads to task i.
func chain(tasks ...behaviour) *toy {
	t := &toy{tasks: tasks}
	for i := range tasks {
		t.plan.Tasks = append(t.plan.Tasks, task.Task{Name: strconv.Itoa(i), Partitions: 1})
		t.plan.Pipes = append(t.plan.Pipes, pipe(i-1, i))
	}
	t.plan.Pipes = append(t.plan.Pipes, pipe(len(tasks)-1, task.Door))
	return t
}

func forward(pipe int) behaviour {
	return behaviour{event: func(r *run, line string) error { r.send(pipe, line); return nil }}
}

// walk reports each node that can be reached in a graph with cycles. visit is called on the way round.
func walk(nodes int, visit func()) *toy {
	t := chain(behaviour{event: func(r *run, line string) error {
		if !r.set[line] {
			r.add(line)
			r.send(1, line)
		}
		return nil
	}}, behaviour{event: func(r *run, line string) error {
		visit()
		n, err := strconv.Atoi(line)
		r.send(2, line)
		for _, next := range []int{2 * n, 2*n + 1, n / 3} {
			r.send(3, strconv.Itoa(next%nodes))
		}
		return err
	}})
	t.plan.Pipes = append(t.plan.Pipes, pipe(1, 0))
	t.plan.Tasks[0].Partitions, t.plan.Tasks[1].Partitions = 2, 2
	return t
}

func (t *toy) Plan() task.Plan { return t.plan }

func (t *toy) Admit(lines []byte) ([]task.Packet, error) {
	r := &run{toy: t}
	for line := range bytes.Lines(lines) {
		r.send(0, string(line[:len(line)-1]))
	}
	return r.packets, nil
}

func (*toy) Render(dst []byte, p task.Packet) ([]byte, error) { return append(dst, p.Data...), nil }

func (t *toy) Start(number, _ int, _ string, saved iter.Seq[[]byte]) (task.Runner, error) {
	r := &run{toy: t, behaviour: t.tasks[number], set: map[string]bool{}}
	for record := range saved {
		for line := range strings.Lines(string(record)) {
			if line == "\n" {
				clear(r.set)
			} else {
				r.set[line[:len(line)-1]] = true
			}
		}
	}
	return r, nil
}

type run struct {
	*toy
	behaviour
	ctx     context.Context
	set     map[string]bool
	packets []task.Packet
	changes []byte
}

func (r *run) add(line string) {
	r.set[line], r.changes = true, append(append(r.changes, line...), '\n')
}

func (r *run) empty() {
	clear(r.set)
	r.changes = append(r.changes, '\n')
}

func (r *run) send(pipe int, line string) {
	partition := 0
	if to := r.plan.Pipes[pipe].To; to != task.Door && r.plan.Tasks[to].Partitions > 1 {
		partition = int(crc32.ChecksumIEEE([]byte(line))) % r.plan.Tasks[to].Partitions
	}
	i := len(r.packets) - 1
	for i >= 0 && (r.packets[i].Pipe != pipe || r.packets[i].Partition != partition) {
		i--
	}
	if i < 0 || len(r.packets[i].Data) > 200<<10 {
		i, r.packets = len(r.packets), append(r.packets, task.Packet{Pipe: pipe, Partition: partition})
	}
	p := &r.packets[i]
	p.Events, p.Data = p.Events+1, append(append(p.Data, line...), '\n')
}

func (r *run) Step(ctx context.Context, in []task.Packet) (task.Result, error) {
	r.ctx = ctx
	for _, p := range in {
		for line := range strings.Lines(string(p.Data)) {
			if err := r.event(r, line[:len(line)-1]); err != nil {
				return task.Result{}, err
			}
		}
	}
	var settle func(bool)
	if r.read != nil && len(in) == 0 {
		settle = r.read(r)
	}
	return r.result(settle), nil
}

func (r *run) Flush(context.Context) (task.Result, error) {
	if len(r.set) > 0 {
		r.flush(r)
		r.empty()
	}
	return r.result(nil), nil
}

func (r *run) result(settle func(bool)) task.Result {
	result := task.Result{Packets: r.packets, Changes: r.changes, Holding: r.flush != nil && len(r.set) > 0, Settle: settle}
	r.packets, r.changes = nil, nil
	return result
}

func (r *run) Due() <-chan struct{} { return r.due }
func (*run) Close()                 {}
func (*run) RemoveState() error     { return nil }

func (r *run) Snapshot() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var chunk []byte
		for line := range r.set {
			if chunk = append(append(chunk, line...), '\n'); len(chunk) > 200<<10 {
				if !yield(chunk) {
					return
				}
				chunk = nil
			}
		}
		yield(chunk)
	}
}
