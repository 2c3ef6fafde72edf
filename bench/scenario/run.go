package scenario

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"time"
)

// Load is the input of a run: some distinct lines, sent several times over.
type Load struct {
	Distinct, Rounds int
	Seed             uint64
	// Span is the length of a run that is bound by the clock: a trickle, or an idle spell.
	Span time.Duration
}

// Result is what one run measured.
type Result struct {
	Events    int
	CPU, Wall time.Duration
	Peak      int // bytes
	// Delays are from socket to socket, in rising order. Only a trickle has them.
	Delays []time.Duration
}

// PerCPUSecond returns the headline figure.
func (r Result) PerCPUSecond() float64 { return float64(r.Events) / r.CPU.Seconds() }

const (
	loopback = "127.0.0.1"
	// lead is how many usual events the sender may be ahead of the output, as peers drop what they cannot hold.
	lead      = 100_000
	timeLimit = 3 * time.Minute
	// stallLimit is how long the output may stand still.
	stallLimit = 20 * time.Second
)

type run struct {
	setting
	Load
	*receiver
	input    []string
	writes   [][]byte // of one round
	perRound int      // progress at the receiver
	ahead    int      // rounds
	secure   *tls.Config
	launched time.Time
	sentAt   []time.Time
}

// Run starts binary, a build of p, passes the load through it on loopback and checks the output.
func (s Scenario) Run(ctx context.Context, p Program, binary string, load Load) (result Result, err error) {
	r := s.newRun(load)
	err = r.withAgent(ctx, p, binary, func(ctx context.Context, pid int) (err error) {
		result, err = r.measure(ctx, pid)
		return err
	})
	if err == nil {
		result.Delays, err = r.verify()
	}
	if err != nil {
		return Result{}, fmt.Errorf("%s, %s: %w", s.Name, p, err)
	}
	return result, nil
}

// Rest is what an agent costs with nothing to do.
type Rest struct {
	// Ready is from the launch until it listens, and CPU what it then used in the load's Span.
	Ready, CPU time.Duration
	Resident   int // bytes
}

// Idle starts binary, a build of p, and sends it nothing.
func (s Scenario) Idle(ctx context.Context, p Program, binary string, load Load) (rest Rest, err error) {
	r := s.newRun(Load{})
	err = r.withAgent(ctx, p, binary, func(ctx context.Context, pid int) error {
		if _, err := r.connect(ctx); err != nil {
			return err
		}
		rest.Ready = time.Since(r.launched)
		time.Sleep(load.Span / 4) // for the rest of its start
		before, _ := CPUTime(pid)
		time.Sleep(load.Span)
		after, err := CPUTime(pid)
		if rest.CPU = after - before; err == nil {
			rest.Resident, err = memory(pid, "VmRSS:")
		}
		return err
	})
	return rest, err
}

func (s Scenario) newRun(load Load) *run {
	r := &run{setting: setting{Scenario: s}, Load: load, receiver: newReceiver(s.Ledger), ahead: max(1, lead/max(1, load.Distinct))}
	r.Distinct, r.Rounds = load.Distinct/max(1, s.Bulk), max(1, load.Rounds/max(1, s.Brevity))
	if s.Rate > 0 {
		r.Distinct, r.Rounds = int(load.Span.Seconds()*float64(s.Rate)), 1
	}
	r.input = Lines(s.Line, max(r.Distinct, 10), load.Seed)
	for _, line := range r.input {
		r.perRound += s.worth(line)
	}
	return r
}

// withAgent runs the agent for as long as work takes. work's context ends if the agent does.
func (r *run) withAgent(ctx context.Context, p Program, binary string, work func(ctx context.Context, pid int) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	if r.Dir, err = os.MkdirTemp("", "scenario"); err != nil {
		return err
	}
	defer os.RemoveAll(r.Dir)
	if err := r.prepare(); err != nil {
		return err
	}
	if err := r.listen(ctx); err != nil {
		return err
	}
	args, err := p.configure(r.setting)
	if err != nil {
		return err
	}
	var log bytes.Buffer
	agent := exec.CommandContext(ctx, binary, args...)
	agent.Stdout, agent.Stderr, agent.WaitDelay = &log, &log, time.Second
	r.launched = time.Now()
	if err := agent.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		_ = agent.Wait()
		cancel()
		close(ended)
	}()
	err = work(ctx, agent.Process.Pid)
	cancel()
	<-ended
	if err != nil {
		return fmt.Errorf("%w\n%.2000s", err, &log)
	}
	return nil
}

func (r *run) prepare() (err error) {
	if r.writes, err = r.cut(r.input); err == nil && r.FromFile {
		err = r.writeFiles()
	}
	if err == nil && r.TLS {
		r.secure, err = certify(r.Dir)
	}
	return err
}

// Listen returns a listener on loopback for an agent's output, with its port and a free one for the agent's input.
func Listen() (listener net.Listener, in, out int, err error) {
	spare, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return nil, 0, 0, err
	}
	defer spare.Close()
	if listener, err = net.Listen("tcp", loopback+":0"); err != nil {
		return nil, 0, 0, err
	}
	return listener, spare.Addr().(*net.TCPAddr).Port, listener.Addr().(*net.TCPAddr).Port, nil
}

// listen receives output until ctx ends.
func (r *run) listen(ctx context.Context) error {
	listener, in, out, err := Listen()
	if err != nil {
		return err
	}
	r.In, r.Out = in, out
	if r.TLS {
		listener = tls.NewListener(listener, r.secure)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	if r.HTTP != "" {
		go r.serveHTTP(listener, r.HTTP)
	} else {
		go r.serve(listener)
	}
	return nil
}

func (r *run) measure(ctx context.Context, pid int) (Result, error) {
	var before time.Duration
	start := r.launched
	if !r.FromFile {
		conn, err := r.connect(ctx)
		if err != nil {
			return Result{}, err
		}
		if r.Rate > 0 {
			time.Sleep(r.Span / 10) // the rest of its start would outweigh a trickle
		}
		before, _ = CPUTime(pid)
		start = time.Now()
		if err := r.send(ctx, conn); err != nil {
			return Result{}, err
		}
	}
	if err := r.await(ctx, r.Rounds); err != nil {
		return Result{}, err
	}
	after, cpuErr := CPUTime(pid)
	peak, peakErr := PeakMemory(pid)
	return Result{Events: len(r.input) * r.Rounds, CPU: after - before, Wall: time.Since(start), Peak: peak}, errors.Join(cpuErr, peakErr)
}

// await returns once the output of the given number of rounds has arrived.
func (r *run) await(ctx context.Context, rounds int) error {
	want, got, moved := int64(rounds*r.perRound), int64(0), time.Now()
	poll(ctx, func() bool {
		if now := r.progress.Load(); now > got {
			got, moved = now, time.Now()
		}
		return got >= want || time.Since(moved) > stallLimit
	})
	if got < want {
		return fmt.Errorf("only %d of %d came out", got, r.Rounds*r.perRound)
	}
	return nil
}

func (r *run) verify() (delays []time.Duration, err error) {
	if r.Ledger != nil {
		return nil, r.balance(r.Ledger, r.input, r.Rounds)
	}
	arrivals, err := r.pair(r.Scenario, r.input, r.Rounds)
	if err != nil {
		return nil, err
	}
	for n, sent := range r.sentAt {
		delays = append(delays, arrivals[n].Sub(sent))
	}
	slices.Sort(delays)
	return delays, nil
}
