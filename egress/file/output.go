package file

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"temblor/egress/deliver"
)

const (
	// pipeRequest bounds the copy that a write which may block needs.
	pipeRequest = 256 << 10
	// mostRuns is the most slices that writev takes.
	mostRuns = 1024
)

// output writes requests to a file, a pipe or any other writer.
type output struct {
	writer   io.Writer
	file     *os.File // writer, if it is one
	regular  bool
	pollable bool
	runs     [][]byte
	copy     []byte
}

func newOutput(w io.Writer) *output {
	o := &output{writer: w}
	if file, is := w.(*os.File); is {
		info, err := file.Stat()
		o.file, o.regular = file, err == nil && info.Mode().IsRegular()
		o.pollable = file.SetWriteDeadline(time.Time{}) == nil
	}
	return o
}

// write returns the number and size of the messages that it wrote whole.
func (o *output) write(ctx context.Context, r *deliver.Request) (messages, bytes int, err error) {
	var n int
	if o.runs = r.AppendRuns(o.runs[:0]); o.regular {
		n, err = o.writeRuns(o.runs)
	} else {
		n, err = o.writeAside(ctx)
	}
	clear(o.runs)
	if messages, bytes = r.Whole(n); o.regular && n > bytes {
		o.unwrite(n - bytes)
	}
	return messages, bytes, err
}

// unwrite takes back the last n bytes, as far as that harms nothing that others wrote.
func (o *output) unwrite(n int) {
	start, err := o.file.Seek(int64(-n), io.SeekCurrent)
	if info, statErr := o.file.Stat(); err == nil && statErr == nil && info.Size() == start+int64(n) {
		_ = o.file.Truncate(start)
	}
}

// writeAside leaves the write behind, with its copy of the data, if ctx ends first.
func (o *output) writeAside(ctx context.Context) (int, error) {
	data := o.copy[:0]
	for _, run := range o.runs {
		data = append(data, run...)
	}
	o.copy = nil
	var n int
	ended := make(chan error, 1)
	go func() {
		var err error
		if o.file != nil {
			n, err = o.writeRuns([][]byte{data})
		} else {
			n, err = o.writer.Write(data)
		}
		ended <- err
	}()
	select {
	case err := <-ended:
		if len(data) <= pipeRequest {
			o.copy = data
		}
		return n, err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// writeRuns uses up runs. Unlike os.File.Write, it does not end the process at a closed standard output.
func (o *output) writeRuns(runs [][]byte) (written int, err error) {
	raw, err := o.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	var failure error
	err = raw.Write(func(fd uintptr) bool {
		for len(runs) > 0 && failure == nil {
			n, err := unix.Writev(int(fd), runs[:min(len(runs), mostRuns)])
			switch {
			case err == nil:
				written, runs = written+n, skip(runs, n)
			case errors.Is(err, unix.EAGAIN) && o.pollable:
				return false
			case errors.Is(err, unix.EAGAIN): // another process has made the descriptor non-blocking
				_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, -1)
			case !errors.Is(err, unix.EINTR):
				failure = &os.PathError{Op: "write", Path: o.file.Name(), Err: err}
			}
		}
		return true
	})
	return written, errors.Join(failure, err)
}

// skip returns runs without their first n bytes.
func skip(runs [][]byte, n int) [][]byte {
	for ; len(runs) > 0; runs = runs[1:] {
		if n < len(runs[0]) {
			runs[0] = runs[0][n:]
			break
		}
		n -= len(runs[0])
	}
	return runs
}
