// Package durable tests what is kept on disk: tailed files, the queue, and both under chaos.
package durable

import (
	"os"
	"strings"
	"testing"

	"temblor/agent/apptest"
)

func TestMain(m *testing.M) { apptest.Main(m) }

// tailOf returns a source for Relay that follows app.log. with is further settings, each with its comma.
func tailOf(with, config string) string {
	return `tail with ` + with + ` config = {"paths": ["app.log"], ` + config + `} end`
}

// throughQueue returns a flow from source through the wal connector `queue` to sink.
func throughQueue(source, before, config, after, sink string) string {
	flow := apptest.Relay(source, before, sink,
		`define connector queue from wal with config = {`+config+`} end;`,
		`define pipeline after pipeline `+after+` end;`,
		`create connector queue; create pipeline after;`,
		`connect /connector/queue to /pipeline/after; connect /pipeline/after to /connector/sink;`)
	return strings.Replace(flow, "/pipeline/job to /connector/sink", "/pipeline/job to /connector/queue", 1)
}

func openLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}

func appendTo(t *testing.T, path, text string) {
	t.Helper()
	file, err := openLog(path)
	apptest.Must(t, err)
	defer file.Close()
	apptest.Send(t, file, text)
}

// stopAfter stops the agent once it has printed want, which must be all that it ever prints.
func stopAfter(t *testing.T, p *apptest.Process, want string) {
	t.Helper()
	p.Stdout.Expect(t, want)
	result := p.Stop()
	apptest.Same(t, result.Stdout, want)
	if result.Status != 0 {
		t.Fatalf("status %d", result.Status)
	}
}
