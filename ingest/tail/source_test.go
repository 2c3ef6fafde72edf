package tail

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"temblor/pipeline/connector"
)

func TestManyFilesShareOneWindow(t *testing.T) {
	const files, linesEach, mostInFlight = 100, 100, 5 << 20
	w, logs, state := newWorld(t), t.TempDir(), t.TempDir()
	for i := range files {
		w.must(os.WriteFile(filepath.Join(logs, fmt.Sprint(i)), bytes.Repeat(fmt.Appendf(nil, "%999d\n", i), linesEach), 0o600))
	}
	made, err := build(Config{Paths: []string{logs + "/*"}, RescanInterval: time.Hour, MaxOpenFiles: files}, &connector.Env{
		Reads: true, Log: slog.New(slog.DiscardHandler), Counters: new(connector.Counters), StateDir: func() (string, error) { return state, nil },
	})
	w.must(err)
	s := made.Source.(*source)
	s.patience = time.Hour
	w.must(s.Open())

	in, budget := w.newInlet()
	batches, ended := make(chan *connector.Batch, files*linesEach), make(chan error)
	in.Attach(func(b *connector.Batch) { batches <- b })
	ctx, stop := context.WithCancel(t.Context())
	go func() { ended <- s.Read(ctx, in) }()
	for report := new(connector.NodeReport); !report.Blocked && budget.Used() <= mostInFlight; in.Report(report) {
		time.Sleep(time.Millisecond)
	}
	if used := budget.Used(); used > mostInFlight {
		t.Errorf("%d bytes are in flight", used)
	}
	for len(w.events) < files*linesEach {
		w.receive(<-batches)
	}
	stop()
	w.must(<-ended)
	w.must(s.Close())
}
