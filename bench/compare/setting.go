package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"temblor/bench/scenario"
)

func programs() []scenario.Program {
	return []scenario.Program{scenario.Temblor, scenario.FluentBit, scenario.Telegraf}
}

// printSetting says what the figures were taken on and with.
func (c *comparison) printSetting(ctx context.Context) {
	var kib int
	_, _ = fmt.Sscan(entry("/proc/meminfo", "MemTotal"), &kib)
	fmt.Printf("- %s (%s), %d cores, %d GiB; Linux %s; %s\n",
		entry("/proc/cpuinfo", "model name"), runtime.GOARCH, runtime.NumCPU(), kib>>20, entry("/proc/sys/kernel/osrelease", ""), runtime.Version())
	for _, p := range programs() {
		if binary := *c.binaries[p]; binary != "" {
			out, err := exec.CommandContext(ctx, binary, "--version").Output()
			if version, _, _ := strings.Cut(string(out), "\n"); err == nil {
				fmt.Println("-", version)
			} else {
				fmt.Printf("- %s, version unknown: %v\n", p, err)
			}
		}
	}
	fmt.Printf("- Medians of %d runs; up to %d rounds of %d distinct lines\n", c.runs, c.load.Rounds, c.load.Distinct)
}

// entry returns what follows a label, on the first line of a file that starts with it.
func entry(file, label string) string {
	content, _ := os.ReadFile(file)
	for line := range strings.Lines(string(content)) {
		if rest, found := strings.CutPrefix(line, label); found {
			return strings.Trim(rest, ": \t\n")
		}
	}
	return "unknown"
}
