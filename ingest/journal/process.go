package journal

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// run runs journalctl until read returns or ctx ends, and returns why it failed, if it did.
func (s *source) run(ctx context.Context, args []string, read func(output io.Reader)) error {
	// The kernel sends Pdeathsig when the thread that started the child ends, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.CommandContext(ctx, s.Journalctl, append(s.journalArguments(), args...)...)
	// A group of its own keeps a terminal's interrupt from ending it before the agent has stopped.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	cmd.Stderr, cmd.WaitDelay = &s.remarks, time.Second
	s.remarks.last = ""
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = output.Close() })()
	read(output)
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("journalctl: %w: %s", err, s.remarks.last)
	}
	return nil
}

// remarks takes journalctl's standard error, which is where it says that it may not read a file.
type remarks struct {
	warn   func(text string)
	last   string
	logged map[string]bool
}

func (r *remarks) Write(p []byte) (int, error) {
	const longest, most = 1024, 64
	text := strings.TrimSpace(string(p[:min(len(p), longest)]))
	if text == "" {
		return len(p), nil
	}
	if r.last = text; !r.logged[text] && len(r.logged) < most {
		r.logged[text] = true
		r.warn(text)
	}
	return len(p), nil
}
