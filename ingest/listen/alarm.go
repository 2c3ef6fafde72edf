package listen

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Alarm sleeps on a timer of the kernel's. That wakes one thread once, where time.Sleep wakes two
// in turn, and often moves the sleeper to a core whose cache is cold. One goroutine may use it.
type Alarm struct {
	file *os.File
	raw  syscall.RawConn
}

// NewAlarm returns nil if the kernel has no timer to give. A nil Alarm uses Go's.
func NewAlarm() *Alarm {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil
	}
	a := &Alarm{file: os.NewFile(uintptr(fd), "timer")}
	a.raw, _ = a.file.SyscallConn() // it fails only for a nil file
	return a
}

func (a *Alarm) sleep(d time.Duration) {
	set := false
	if a != nil {
		// Setting the timer clears its last expiry, so that it need never be read.
		_ = a.raw.Read(func(fd uintptr) (done bool) {
			if set {
				return true
			}
			set = unix.TimerfdSettime(int(fd), 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil) == nil
			return !set
		})
	}
	if !set {
		time.Sleep(d)
	}
}

// Close frees the timer.
func (a *Alarm) Close() {
	if a != nil {
		_ = a.file.Close()
	}
}
