package scenario

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// CPUTime returns what a process has used so far: user and system time of all its threads.
func CPUTime(pid int) (time.Duration, error) {
	const schedulerClock = 2 // the low bits of a process's clock id; see clock_getcpuclockid(3)
	var t unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &t)
	return time.Duration(t.Nano()), err
}

// PeakMemory returns the most that a process has had resident, in bytes.
func PeakMemory(pid int) (int, error) { return memory(pid, "VmHWM:") }

func memory(pid int, label string) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, after, _ := strings.Cut(string(status), label)
	var kib int
	_, err = fmt.Sscan(after, &kib)
	return kib << 10, err
}

// unread returns how many bytes wait in the kernel for the UDP socket on a port, and whether there is one.
func unread(port int) (queued int, bound bool) {
	table, _ := os.ReadFile("/proc/net/udp")
	local := fmt.Sprintf(":%04X", port)
	for row := range strings.Lines(string(table)) {
		if columns := strings.Fields(row); len(columns) > 4 && strings.HasSuffix(columns[1], local) {
			var sending, receiving int
			_, _ = fmt.Sscanf(columns[4], "%x:%x", &sending, &receiving)
			queued, bound = queued+receiving, true
		}
	}
	return queued, bound
}
