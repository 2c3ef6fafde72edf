package hostmetrics

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"golang.org/x/sys/unix"

	"temblor/ingest/metrics/poll"
)

func TestAHungMountCostsOnlyItself(t *testing.T) {
	root := t.TempDir()
	if err := os.Mkdir(filepath.Join(root, "self"), 0o700); err != nil {
		t.Fatal(err)
	}
	mounts := "1 0 0:1 / /hung rw - nfs server:/ rw\n2 0 8:1 / /my\\040disk ro - ext4 /dev/sda1 ro\n3 0 0:2 / /auto rw - autofs systemd-1 rw\n"
	if err := os.WriteFile(filepath.Join(root, "self/mountinfo"), []byte(mounts), 0o600); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		var hung atomic.Int32
		mended := make(chan struct{})
		s := &source{Config: defaults(), statfs: func(path string, result *unix.Statfs_t) error {
			if path == "/hung" {
				hung.Add(1)
				<-mended
			}
			*result = unix.Statfs_t{Frsize: 10, Blocks: 100, Bfree: 40, Bavail: 20, Files: 8, Ffree: 6}
			return nil
		}}
		s.Procfs = root
		if err := s.Open(); err != nil {
			t.Fatal(err)
		}
		sample := func() (text string, err error) {
			err = s.diskUsage(t.Context(), &poll.Points{Emit: func(point []byte, _ int64) { text += string(point) }})
			return text, err
		}
		const want = `{"measurement":"disk","tags":{"device":"sda1","fstype":"ext4","mode":"ro","path":"/my disk"},"fields":{"total":1000,"free":200,` +
			`"used":600,"used_percent":75.0,"inodes_total":8,"inodes_free":6,"inodes_used":2,"inodes_used_percent":25.0},"timestamp":0}`
		for range 3 {
			if got, err := sample(); got != want || err == nil || !strings.Contains(err.Error(), "/hung does not answer") {
				t.Errorf("got %s, %v", got, err)
			}
		}
		if hung.Load() != 1 {
			t.Errorf("%d calls are stuck, want 1", hung.Load())
		}
		close(mended)
		synctest.Wait()
		if got, err := sample(); !strings.Contains(got, "/hung") || err != nil {
			t.Errorf("once mended, got %s, %v", got, err)
		}
	})
}
