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

func graceAfter(a *agent.Agent, graceful bool) time.Duration {
	if graceful {
		return a.Grace
	}
	return min(a.Grace, briefGrace)
}

// drain ends the agent. With a negative grace it waits for as long as the sinks need. A signal
// meanwhile starts the grace period, or cuts it short. It returns the events that went undelivered.
func drain(a *agent.Agent, grace time.Duration, signals <-chan os.Signal) int {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		defer cancel()
		if grace < 0 {
			select {
			case s := <-signals:
				grace = graceAfter(a, s != syscall.SIGQUIT)
			case exit := <-a.Exits():
				grace = graceAfter(a, exit.Graceful)
			case <-ctx.Done():
				return
			}
		}
		select {
		case <-time.After(grace):
		case <-signals:
		case <-ctx.Done():
		}
	}()
	return a.Drain(ctx)
}
