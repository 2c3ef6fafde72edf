package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// shedStartupPages unmaps the program's unmodified pages, so that only those that are used again
// stay resident. Starting touches code all over the binary, most of it of features that are not in use.
func shedStartupPages() {
	self, err := os.Executable()
	mappings, readErr := os.ReadFile("/proc/self/smaps")
	if err != nil || readErr != nil {
		return
	}
	var from, to uintptr
	var mode string
	for line := range strings.Lines(string(mappings)) {
		if strings.HasSuffix(line, " "+self+"\n") {
			_, _ = fmt.Sscanf(line, "%x-%x %s", &from, &to, &mode)
		} else if modified, found := strings.CutPrefix(line, "Anonymous:"); found {
			// A read-only mapping may still hold relocations, which the file does not.
			if strings.HasPrefix(mode, "r-") && strings.TrimSpace(modified) == "0 kB" {
				_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, unix.MADV_DONTNEED)
			}
			mode = ""
		}
	}
}
