package tail

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"temblor/pipeline/connector/checkpoint"
)

func loadGolden(t *testing.T, content []byte) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tail.state")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	_, saved, err := checkpoint.Open(path, stateFormat(), slog.Default(), nil)
	if err != nil || saved.Version == 0 {
		t.Fatal(saved, err)
	}
	return saved.Body
}

func FuzzRestore(f *testing.F) {
	w := newWorld(f)
	w.play(`append app.log "a\nb"; start; wait 1s; stop`)
	f.Add(w.saved)
	f.Fuzz(func(t *testing.T, body []byte) {
		w := newWorld(t)
		if w.saved = body; newTailer(w.settings, w.disk, slog.New(slog.DiscardHandler)).restore(body) != nil {
			return
		}
		w.play(`append app.log "a\nb\n"; start; wait 20s`)
		w.events = nil
		w.play(`append app.log "c\n"; expect c`)
	})
}
