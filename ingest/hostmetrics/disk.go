package hostmetrics

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"temblor/ingest/metrics/poll"
)

// mountPatience is the longest wait for the mounts, all together.
const mountPatience = 2 * time.Second

// A probe is one statfs, on a goroutine of its own as nothing can interrupt it. A mount never has two.
type probe struct {
	path   string
	mount  *procfs.MountInfo
	done   chan struct{}
	result unix.Statfs_t
	err    error
}

func (p *probe) returned() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func byPath(mounts []*procfs.MountInfo) map[string]*procfs.MountInfo {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	visible := map[string]*procfs.MountInfo{}
	for _, m := range mounts {
		visible[unescape.Replace(m.MountPoint)] = m // a later mount hides an earlier one
	}
	return visible
}

// mounts returns the file systems to measure, by mount point.
func (s *source) mounts() (map[string]*procfs.MountInfo, error) {
	all, err := s.proc.GetMounts()
	visible := byPath(all)
	// A service's sandbox adds mounts and makes others read-only. Process 1 has them as they really are.
	ofInit, _ := s.proc.GetProcMounts(1)
	same := func(a, b *procfs.MountInfo) bool { return a != nil && b != nil && a.MajorMinorVer == b.MajorMinorVer }
	if host := byPath(ofInit); same(host["/"], visible["/"]) {
		maps.DeleteFunc(host, func(path string, m *procfs.MountInfo) bool { return !same(m, visible[path]) })
		visible = host
	}
	// To look at an autofs mount point would mount it.
	maps.DeleteFunc(visible, func(_ string, m *procfs.MountInfo) bool {
		return m.FSType == "autofs" || slices.Contains(s.IgnoreFS, m.FSType)
	})
	return visible, err
}

func (s *source) diskUsage(ctx context.Context, points *poll.Points) error {
	mounts, err := s.mounts()
	if err != nil {
		return err
	}
	if s.probes == nil {
		s.probes = map[string]*probe{}
	}
	maps.DeleteFunc(s.probes, func(path string, p *probe) bool { return p.returned() || mounts[path] == nil })
	var started []*probe
	for _, path := range slices.Sorted(maps.Keys(mounts)) {
		if s.probes[path] != nil {
			continue
		}
		p := &probe{path: path, mount: mounts[path], done: make(chan struct{})}
		s.probes[path], started = p, append(started, p)
		go func() {
			defer close(p.done)
			p.err = s.statfs(path, &p.result)
		}()
	}
	ctx, cancel := context.WithTimeout(ctx, min(s.Interval/2, mountPatience))
	defer cancel()
	var faults []error
	for _, p := range started {
		select {
		case <-p.done:
		case <-ctx.Done():
		}
		if p.returned() {
			delete(s.probes, p.path)
			faults = append(faults, p.write(points))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(s.probes)) {
		faults = append(faults, fmt.Errorf("the mount %s does not answer", path))
	}
	return errors.Join(faults...)
}

func (p *probe) write(points *poll.Points) error {
	r := &p.result
	switch {
	case errors.Is(p.err, fs.ErrPermission), errors.Is(p.err, fs.ErrNotExist):
		return nil // another user's, or unmounted since
	case p.err != nil:
		return fmt.Errorf("the mount %s: %w", p.path, p.err)
	case r.Blocks == 0:
		return nil // proc, sysfs and their like
	}
	mode := "rw"
	if _, readOnly := p.mount.Options["ro"]; readOnly {
		mode = "ro"
	}
	size := uint64(r.Frsize)
	used, free, inodes := less(r.Blocks, r.Bfree)*size, r.Bavail*size, less(r.Files, r.Ffree)
	points.Begin("disk", "device", strings.TrimPrefix(p.mount.Source, "/dev/"), "fstype", p.mount.FSType, "mode", mode, "path", p.path)
	points.Uint("total", r.Blocks*size)
	points.Uint("free", free)
	points.Uint("used", used)
	points.Percent("used_percent", float64(used), float64(used)+float64(free)) // as df has it: without root's reserve
	points.Uint("inodes_total", r.Files)
	points.Uint("inodes_free", r.Ffree)
	points.Uint("inodes_used", inodes)
	points.Percent("inodes_used_percent", float64(inodes), float64(r.Files))
	points.End()
	return nil
}
