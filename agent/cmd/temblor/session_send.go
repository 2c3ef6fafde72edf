package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"temblor/agent/station/task"
	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/connector"
)

// send passes lines on as they arrive. One that is not JSON is reported, and costs no other.
func (c *sessionCommands) send(ctx context.Context, sessions task.Sessions, id string) error {
	in, decoder := bufio.NewReaderSize(os.Stdin, connector.ReadSize), json.Styled(json.Style{}, c.limits).NewDecoder(codec.Demand{})
	scratch := &codec.Input{Arena: new(value.Arena)}
	var lines []byte
	var status error
	for number, sent := 1, 0; ; number++ {
		var readErr, fault error
		start := len(lines)
		lines, readErr = appendLine(lines, in, c.limits.Event)
		if line := bytes.TrimSpace(lines[start:]); len(line) > c.limits.Event || len(lines)-start > c.limits.Event+len("\r\n") {
			fault = c.limits.EventTooLarge()
		} else if scratch.Arena.Reset(); len(line) > 0 {
			_, fault = decoder.Decode(line, scratch)
		}
		if fault != nil {
			fmt.Fprintf(os.Stderr, "temblor: line %d is not sent: %v\n", number, fault)
			lines, status = append(lines[:start], '\n'), exitStatus(statusFailed)
		}
		waiting, _ := in.Peek(in.Buffered())
		if readErr == nil && len(lines) < connector.ReadSize && bytes.IndexByte(waiting, '\n') >= 0 {
			continue
		}
		// Even with nothing to send, the session must be there and open.
		if len(lines) > 0 || sent == 0 {
			if err := sessions.Send(ctx, id, lines); err != nil {
				if bad, ok := errors.AsType[*task.LineError](err); ok {
					err = &task.LineError{Line: sent + bad.Line, Cause: bad.Cause}
				}
				return fmt.Errorf("nothing from line %d on is sent: %w", sent+1, err)
			}
		}
		if lines, sent = lines[:0], number; errors.Is(readErr, io.EOF) {
			return status
		} else if readErr != nil {
			return readErr
		}
	}
}

// appendLine reads a line, of which it keeps little more than limit bytes.
func appendLine(dst []byte, in *bufio.Reader, limit int) ([]byte, error) {
	for start := len(dst); ; {
		part, err := in.ReadSlice('\n')
		if len(dst)-start <= limit+len("\r\n") {
			dst = append(dst, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return dst, err
		}
	}
}
