package scenario

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// Load is the input of a run: some distinct lines, sent several times over.
type Load struct {
	Distinct, Rounds int
	Seed             uint64
}

// Result is what one run measured.
type Result struct {
	Events    int
	CPU, Wall time.Duration
	Peak      int // bytes
}

// PerCPUSecond returns the headline figure.
func (r Result) PerCPUSecond() float64 { return float64(r.Events) / r.CPU.Seconds() }

const (
	// lead is how many events the sender may be ahead of the output, as peers drop what they cannot hold.
	lead      = 100_000
	timeLimit = 3 * time.Minute
)

// Run starts binary, a build of p, passes the load through it on loopback and checks the output.
func (s Scenario) Run(ctx context.Context, p Program, binary string, load Load) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	dir, err := os.MkdirTemp("", "scenario")
	if err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(dir)
	r := &run{setting: setting{Scenario: s, Dir: dir, File: filepath.Join(dir, "input.log")}, Load: load, receiver: newReceiver()}
	listener, err := r.prepare()
	if err != nil {
		return Result{}, err
	}
	defer listener.Close()
	go r.serve(listener)

	args, err := p.configure(r.setting)
	if err != nil {
		return Result{}, err
	}
	var log bytes.Buffer
	agent := exec.CommandContext(ctx, binary, args...)
	agent.Stdout, agent.Stderr, agent.WaitDelay = &log, &log, time.Second
	if err := agent.Start(); err != nil {
		return Result{}, err
	}
	ended := make(chan error)
	go func() {
		err := agent.Wait()
		cancel()
		ended <- err
	}()
	result, err := r.measure(ctx, agent.Process.Pid)
	cancel()
	<-ended
	if err == nil {
		err = r.verify(s, r.input, load.Rounds)
	}
	if err != nil {
		return Result{}, fmt.Errorf("%s, %s: %w\n%.2000s", s.Name, p, err, &log)
	}
	return result, nil
}

type run struct {
	setting
	Load
	*receiver
	input   []string
	round   []byte
	passing int // lines of a round that have an output
}

func (r *run) prepare() (net.Listener, error) {
	g := NewGenerator(r.Seed)
	for n := range r.Distinct {
		line := r.Line(g, n)
		r.input, r.round = append(r.input, line), append(append(r.round, line...), '\n')
		if r.passes(line) {
			r.passing++
		}
	}
	if r.FromFile {
		if err := r.writeFile(); err != nil {
			return nil, err
		}
	}
	spare, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer spare.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		r.In, r.Out = spare.Addr().(*net.TCPAddr).Port, listener.Addr().(*net.TCPAddr).Port
	}
	return listener, err
}

func (r *run) writeFile() error {
	file, err := os.Create(r.File)
	for n := 0; n < r.Rounds && err == nil; n++ {
		_, err = file.Write(r.round)
	}
	return errors.Join(err, file.Close())
}

func (r *run) measure(ctx context.Context, pid int) (Result, error) {
	var before time.Duration
	start := time.Now()
	if !r.FromFile {
		conn, err := r.connect(ctx)
		if err != nil {
			return Result{}, err
		}
		defer conn.Close()
		before, _ = cpuTime(pid)
		start = time.Now()
		if err := r.send(ctx, conn); err != nil {
			return Result{}, err
		}
	}
	if err := r.await(ctx, r.Rounds); err != nil {
		return Result{}, err
	}
	after, cpuErr := cpuTime(pid)
	peak, peakErr := peakMemory(pid)
	return Result{Events: r.Distinct * r.Rounds, CPU: after - before, Wall: time.Since(start), Peak: peak}, errors.Join(cpuErr, peakErr)
}

func (r *run) connect(ctx context.Context) (net.Conn, error) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", r.In))
		if err == nil || ctx.Err() != nil {
			return conn, err
		}
	}
}

func (r *run) send(ctx context.Context, conn net.Conn) error {
	for sent := range r.Rounds {
		if err := r.await(ctx, sent+1-max(1, lead/r.Distinct)); err != nil {
			return err
		}
		if _, err := conn.Write(r.round); err != nil {
			return err
		}
	}
	return nil
}

// await returns once the output of the given number of rounds has arrived.
func (r *run) await(ctx context.Context, rounds int) error {
	for want := int64(rounds * r.passing); r.lines.Load() < want; {
		select {
		case <-time.After(time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("only %d of %d lines came out", r.lines.Load(), r.Rounds*r.passing)
		}
	}
	return nil
}
