package task

import "fmt"

// LineError is why Program.Admit refused some lines.
type LineError struct {
	// Line counts from 1.
	Line  int
	Cause error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Cause) }

func (e *LineError) Unwrap() error { return e.Cause }
