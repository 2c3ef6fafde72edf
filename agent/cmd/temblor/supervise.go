package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"temblor/agent"
)

// A stop that is not to be graceful still gives the sinks this long.
const briefGrace = time.Second

// stopSignals starts catching the signals that end the agent. Call it before deploying.
func stopSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT)
	return signals
}

func graceAfter(grace time.Duration, graceful bool) time.Duration {
	if graceful {
		return grace
	}
	return min(grace, briefGrace)
}

// endAfter calls end once grace is over, or a signal cuts it short.
func endAfter(ctx context.Context, end context.CancelFunc, grace time.Duration, signals <-chan os.Signal) {
	defer end()
	select {
	case <-time.After(grace):
	case <-signals:
	case <-ctx.Done():
	}
}

// drain ends the agent. With a negative grace it waits for as long as the sinks need. A signal
// meanwhile starts the grace period, or cuts it short. It returns the events that went undelivered.
func drain(a *agent.Agent, grace time.Duration, signals <-chan os.Signal) int {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		if grace < 0 {
			select {
			case s := <-signals:
				grace = graceAfter(a.Grace, s != syscall.SIGQUIT)
			case exit := <-a.Exits():
				grace = graceAfter(a.Grace, exit.Graceful)
			case <-ctx.Done():
				return
			}
		}
		endAfter(ctx, cancel, grace, signals)
	}()
	return a.Drain(ctx)
}
