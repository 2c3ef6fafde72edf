package hostmetrics

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"github.com/prometheus/procfs/blockdevice"

	"temblor/ingest/metrics/poll"
)

func (s *source) cpu(p *poll.Points) error {
	now, err := s.proc.Stat()
	if err != nil {
		return err
	}
	last := s.lastCPU
	if s.lastCPU = now; last.CPU == nil {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(now.CPU)) {
		if before, known := last.CPU[id]; known && s.PerCPU {
			writeUsage(p, "cpu"+strconv.FormatInt(id, 10), before, now.CPU[id])
		}
	}
	writeUsage(p, "cpu-total", last.CPUTotal, now.CPUTotal)
	return nil
}

var usageFields = [...]string{
	"usage_user", "usage_system", "usage_idle", "usage_nice", "usage_iowait",
	"usage_irq", "usage_softirq", "usage_steal", "usage_guest", "usage_guest_nice",
}

// times are in the order of usageFields. The kernel counts a guest's time in the user's too.
func times(c procfs.CPUStat) [len(usageFields)]float64 {
	return [...]float64{c.User - c.Guest, c.System, c.Idle, c.Nice - c.GuestNice, c.Iowait, c.IRQ, c.SoftIRQ, c.Steal, c.Guest, c.GuestNice}
}

func writeUsage(p *poll.Points, name string, before, after procfs.CPUStat) {
	spent, total := times(after), 0.0
	for i, earlier := range times(before) {
		spent[i] = max(0, spent[i]-earlier) // iowait can run backwards
		total += spent[i]
	}
	if total == 0 {
		return
	}
	p.Begin("cpu", "cpu", name)
	for i, field := range usageFields {
		p.Percent(field, spent[i], total)
	}
	p.End()
}

func amount(n *uint64) uint64 {
	if n == nil {
		return 0
	}
	return *n
}

// less is a-b, or 0 where a container's view of the figures makes that negative.
func less(a, b uint64) uint64 { return a - min(a, b) }

func (s *source) memory(p *poll.Points) error {
	m, err := s.proc.Meminfo()
	if err != nil {
		return err
	}
	if m.MemTotalBytes == nil {
		return errors.New("meminfo has no MemTotal")
	}
	total, cached := *m.MemTotalBytes, amount(m.CachedBytes)+amount(m.SReclaimableBytes)
	if m.MemAvailableBytes == nil { // some sandboxes make no estimate
		m.MemAvailableBytes = new(amount(m.MemFreeBytes) + amount(m.BuffersBytes) + cached)
	}
	used := less(total, *m.MemAvailableBytes)
	p.Begin("mem")
	p.Uint("total", total)
	p.Uint("used", used)
	p.Uint("cached", cached)
	p.Percent("used_percent", float64(used), float64(total))
	p.Percent("available_percent", float64(*m.MemAvailableBytes), float64(total))
	for _, f := range [...]struct {
		name string
		n    *uint64
	}{
		{"available", m.MemAvailableBytes}, {"free", m.MemFreeBytes}, {"buffered", m.BuffersBytes},
		{"active", m.ActiveBytes}, {"inactive", m.InactiveBytes}, {"dirty", m.DirtyBytes}, {"mapped", m.MappedBytes},
		{"shared", m.ShmemBytes}, {"slab", m.SlabBytes}, {"sreclaimable", m.SReclaimableBytes}, {"sunreclaim", m.SUnreclaimBytes},
		{"commit_limit", m.CommitLimitBytes}, {"committed_as", m.CommittedASBytes}, {"page_tables", m.PageTablesBytes},
		{"huge_page_size", m.HugepagesizeBytes}, {"huge_pages_free", m.HugePagesFree}, {"huge_pages_total", m.HugePagesTotal},
		{"swap_cached", m.SwapCachedBytes}, {"swap_free", m.SwapFreeBytes}, {"swap_total", m.SwapTotalBytes},
		{"vmalloc_chunk", m.VmallocChunkBytes}, {"vmalloc_total", m.VmallocTotalBytes}, {"vmalloc_used", m.VmallocUsedBytes},
		{"write_back", m.WritebackBytes}, {"write_back_tmp", m.WritebackTmpBytes},
	} {
		p.Uint(f.name, amount(f.n))
	}
	p.End()
	return nil
}

func (s *source) swap(p *poll.Points) error {
	m, err := s.proc.Meminfo()
	if err != nil {
		return err
	}
	total, free := amount(m.SwapTotalBytes), amount(m.SwapFreeBytes)
	p.Begin("swap")
	p.Uint("total", total)
	p.Uint("free", free)
	p.Uint("used", less(total, free))
	p.Percent("used_percent", float64(less(total, free)), float64(total))
	// A sandbox's procfs may have no vmstat.
	vmstat, _ := os.ReadFile(filepath.Join(s.Procfs, "vmstat"))
	for line := range strings.Lines(string(vmstat)) {
		name, count, _ := strings.Cut(strings.TrimSpace(line), " ")
		if pages, err := strconv.ParseUint(count, 10, 64); err == nil && (name == "pswpin" || name == "pswpout") {
			p.Uint(strings.TrimPrefix(name, "pswp"), pages*uint64(os.Getpagesize()))
		}
	}
	p.End()
	return nil
}

func (s *source) diskIO(p *poll.Points) error {
	const sectorSize = 512 // in these figures, whatever the device's own
	devices, err := s.devices.ProcDiskstats()
	last, elapsed := s.lastIO, time.Duration(p.Timestamp-s.lastIOTime)
	s.lastIO, s.lastIOTime = map[string]blockdevice.IOStats{}, p.Timestamp
	for _, d := range devices {
		s.lastIO[d.DeviceName] = d.IOStats
		if d.ReadIOs == 0 && d.WriteIOs == 0 && d.IOsInProgress == 0 {
			continue // never used, as most loop devices are
		}
		p.Begin("diskio", "name", d.DeviceName)
		p.Uint("reads", d.ReadIOs)
		p.Uint("writes", d.WriteIOs)
		p.Uint("read_bytes", d.ReadSectors*sectorSize)
		p.Uint("write_bytes", d.WriteSectors*sectorSize)
		p.Uint("read_time", d.ReadTicks)
		p.Uint("write_time", d.WriteTicks)
		p.Uint("io_time", d.IOsTotalTicks)
		p.Uint("weighted_io_time", d.WeightedIOTicks)
		p.Uint("iops_in_progress", d.IOsInProgress)
		p.Uint("merged_reads", d.ReadMerges)
		p.Uint("merged_writes", d.WriteMerges)
		if before, known := last[d.DeviceName]; known {
			writeLoad(p, before, d.IOStats, elapsed)
		}
		p.End()
	}
	return err
}

// writeLoad adds how busy a device was between two samples, unless a counter wrapped.
func writeLoad(p *poll.Points, before, after blockdevice.IOStats, elapsed time.Duration) {
	if elapsed <= 0 || after.ReadIOs < before.ReadIOs || after.WriteIOs < before.WriteIOs ||
		after.ReadTicks < before.ReadTicks || after.WriteTicks < before.WriteTicks || after.IOsTotalTicks < before.IOsTotalTicks {
		return
	}
	busy := float64(after.IOsTotalTicks - before.IOsTotalTicks) // a tick is a millisecond
	if requests := float64(after.ReadIOs - before.ReadIOs + after.WriteIOs - before.WriteIOs); requests > 0 {
		p.Float("io_await", float64(after.ReadTicks-before.ReadTicks+after.WriteTicks-before.WriteTicks)/requests)
		p.Float("io_svctm", busy/requests)
	}
	p.Percent("io_util", busy, 1000*elapsed.Seconds())
}

func (s *source) network(p *poll.Points) error {
	interfaces, err := s.proc.NetDev()
	delete(interfaces, "lo")
	for _, name := range slices.Sorted(maps.Keys(interfaces)) {
		n := interfaces[name]
		p.Begin("net", "interface", name)
		p.Uint("bytes_sent", n.TxBytes)
		p.Uint("bytes_recv", n.RxBytes)
		p.Uint("packets_sent", n.TxPackets)
		p.Uint("packets_recv", n.RxPackets)
		p.Uint("err_in", n.RxErrors)
		p.Uint("err_out", n.TxErrors)
		p.Uint("drop_in", n.RxDropped)
		p.Uint("drop_out", n.TxDropped)
		p.End()
	}
	return err
}

func (s *source) system(p *poll.Points) error {
	load, loadErr := s.proc.LoadAvg()
	stat, statErr := s.proc.Stat()
	if err := errors.Join(loadErr, statErr); err != nil {
		return err
	}
	p.Begin("system")
	p.Float("load1", load.Load1)
	p.Float("load5", load.Load5)
	p.Float("load15", load.Load15)
	p.Int("n_cpus", int64(len(stat.CPU)))
	p.Uint("uptime", less(uint64(p.Timestamp/int64(time.Second)), stat.BootTime))
	p.End()
	return nil
}
