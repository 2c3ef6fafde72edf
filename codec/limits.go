package codec

import "fmt"

// Limits bound what one input may cost.
type Limits struct {
	// Event is the most bytes in one encoded event.
	Event int
	// Depth is the most levels of nesting or recursion.
	Depth int
	// Decompressed is the most bytes that one compressed message may expand to.
	Decompressed int
	// Memory is the most bytes of data in flight, in all flows together.
	Memory int
}

// The command-line settings behind the limits, for errors to name.
const (
	EventSetting        = "--max-event-size"
	DepthSetting        = "--recursion-limit"
	DecompressedSetting = "--max-decompressed-size"
	MemorySetting       = "--memory-budget"
)

// DefaultLimits returns the limits in force unless the operator sets others.
func DefaultLimits() Limits {
	return Limits{Event: 8 << 20, Depth: 1024, Decompressed: 64 << 20, Memory: 64 << 20}
}

// LimitError refuses input that is past a limit.
type LimitError struct {
	What    string // such as "the event is larger"
	Limit   int
	Unit    string
	Setting string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("%s than %d %s (%s)", e.What, e.Limit, e.Unit, e.Setting)
}

// EventTooLarge refuses an event past l.Event.
func (l Limits) EventTooLarge() error {
	return &LimitError{"the event is larger", l.Event, "bytes", EventSetting}
}

// TooDeep refuses nesting past l.Depth.
func (l Limits) TooDeep() error {
	return &LimitError{"the nesting is deeper", l.Depth, "levels", DepthSetting}
}

// ExpandsTooFar refuses a compressed message past l.Decompressed.
func (l Limits) ExpandsTooFar() error {
	return &LimitError{"the decompressed message is larger", l.Decompressed, "bytes", DecompressedSetting}
}
