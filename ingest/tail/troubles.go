package tail

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
)

// troubles are the paths that cannot be read. Each is logged when that begins and when it ends,
// which is when a whole scan has not met it.
type troubles struct {
	log           *slog.Logger
	now, previous map[string]error
	changed       bool
}

func (t *troubles) note(path string, err error) {
	if t.now[path] == nil && t.previous[path] == nil {
		t.log.Warn("cannot read; will keep trying", "path", path, "error", err)
		t.changed = true
	}
	if t.now == nil {
		t.now = map[string]error{}
	}
	t.now[path] = err
}

func (t *troubles) begin() { t.previous, t.now = t.now, nil }

func (t *troubles) end() {
	for path := range t.previous {
		if t.now[path] == nil {
			t.log.Info("no longer failing to read", "path", path)
			t.changed = true
		}
	}
	t.previous = nil
}

// problem sums them up, or is nil.
func (t *troubles) problem() error {
	if len(t.now) == 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(t.now)))
	return fmt.Errorf("cannot read %d of its paths, such as %s: %w", len(t.now), first, t.now[first])
}
