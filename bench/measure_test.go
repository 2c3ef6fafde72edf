package bench_test

import (
	"os"
	"runtime"
	"testing"

	"temblor/agent/apptest"
	"temblor/bench/scenario"
)

func TestMain(m *testing.M) { apptest.Main(m) }

// path is work that is ready to be measured. Each call of round handles so many events.
type path struct {
	round  func()
	events int
}

func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

// measure reports the whole process's costs per event. CPU time is steadier than the clock on a busy machine.
func (p path) measure(b *testing.B) {
	p.round() // to fill pools and tables
	allocated := allocations()
	before, err := scenario.CPUTime(os.Getpid())
	apptest.Must(b, err)
	for b.Loop() {
		p.round()
	}
	after, err := scenario.CPUTime(os.Getpid())
	apptest.Must(b, err)
	events := float64(b.N * p.events)
	b.ReportMetric(float64(allocations()-allocated)/events, "allocs/event")
	b.ReportMetric(float64(after-before)/events, "cpu-ns/event")
	b.ReportMetric(float64(b.Elapsed())/events, "ns/event")
}
