package checkpoint

import (
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"temblor/pipeline/event"
)

func TestThePositionIsTheDeliveredPrefix(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		toldToRewind := false
		tracker := NewTracker(0, func(failed bool) { toldToRewind = failed })
		acks := make([]*event.Ack, 12)
		for i := range acks {
			tracker.Track(func(ack *event.Ack) int {
				ack.Retain()
				acks[i] = ack
				return i + 1
			})
		}
		failing, settled := random.IntN(2*len(acks)), make([]bool, len(acks)+1)
		rewound := false
		for _, i := range random.Perm(len(acks)) {
			acks[i].Release(i != failing)
			settled[i] = true
			prefix := slices.Index(settled, false)
			if got := tracker.Position(); got != min(prefix, failing) {
				t.Fatalf("at %d after %v, of which %d failed", got, settled, failing)
			}
			if due := prefix > failing && !rewound; toldToRewind != due || tracker.Rewind() != due {
				t.Fatalf("rewind should be %v after %v, of which %d failed", due, settled, failing)
			} else if due {
				rewound, toldToRewind = true, false
			}
		}
		if tracker.Track(func(*event.Ack) int { return 99 }); tracker.Position() != 99 || !tracker.Idle() {
			t.Fatal("the tracker did not go on")
		}
	}
}

func open(t *testing.T, path, body string) (*File, Saved, error) {
	t.Helper()
	return Open(path, Format{"sample", 1}, slog.New(slog.DiscardHandler), func() []byte { return []byte(body) })
}

func TestFileIsSavedLazilyAndOnlyWhenChanged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	f, saved, err := open(t, path, "body\n")
	if err != nil || saved.Version != 0 || saved.Damaged {
		t.Fatal(saved, err)
	}
	f.Changed()
	first, err := os.Stat(path)
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); first, err = os.Stat(path) {
		time.Sleep(10 * time.Millisecond)
	}
	if err != nil || first.Mode() != 0o600 || f.Close() != nil {
		t.Fatal(first, err)
	}
	if second, _ := os.Stat(path); !os.SameFile(first, second) {
		t.Error("an unchanged file was written again")
	}
	if _, saved, _ = open(t, path, ""); string(saved.Body) != "body\n" || saved.Version != 1 {
		t.Errorf("got %+v", saved)
	}
}

func TestWhatCannotBeLoaded(t *testing.T) {
	for content, refused := range map[string]bool{
		"": false, "temblor sample 1 00000001\nbody": false, "temblor other 1 00000000\n": false, "temblor sample 2 anything\nat all": true,
	} {
		path := filepath.Join(t.TempDir(), "state")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, saved, err := open(t, path, "")
		if refused != (err != nil && strings.Contains(err.Error(), "version 2")) || saved.Damaged == refused {
			t.Errorf("%q: %+v, %v", content, saved, err)
		}
		if after, _ := os.ReadFile(path); string(after) != content {
			t.Errorf("%q was changed", content)
		}
	}
}
