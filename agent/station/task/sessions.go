package task

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Sessions is an engine as the `session` commands see it. It is safe for concurrent use.
type Sessions interface {
	Open(ctx context.Context, flow string) (id string, err error)
	// Send returns once whole JSON lines are queued, waiting while the session is too far behind.
	Send(ctx context.Context, id string, lines []byte) error
	// Receive passes results to deliver as JSON lines, until the session is closed and has none left.
	// A result is gone only once deliver has returned nil for it.
	Receive(ctx context.Context, id string, deliver func(lines []byte) error) error
	// Close returns when the session is closed. If ctx ends first the closing goes on, and it returns
	// the state of things with ctx's error. A harsher mode overtakes a milder one.
	Close(ctx context.Context, id string, mode CloseMode) (Session, error)
	Show(ctx context.Context, id string) (Session, error)
	// List leaves out the streams.
	List(ctx context.Context) ([]Session, error)
}

// The errors of Sessions, which may be wrapped.
var (
	ErrNoFlow    = errors.New("no such flow with a `session` connector is deployed")
	ErrNoSession = errors.New("there is no such session")
	ErrNotOpen   = errors.New("the session is closed or closing, and takes no more events")
)

// CloseMode is how much a closing session finishes.
type CloseMode string

// The modes. The last two count what they discard.
const (
	Soft    CloseMode = "soft"    // refuses new sends, and closes once no work remains anywhere
	Hard    CloseMode = "hard"    // finishes the steps in hand
	Instant CloseMode = "instant" // cancels them
)

// Harshness ranks the modes from 1, and is 0 for anything else.
func (m CloseMode) Harshness() int { return 1 + slices.Index([]CloseMode{Soft, Hard, Instant}, m) }

// Validate refuses what is not a mode.
func (m CloseMode) Validate() error {
	if m.Harshness() == 0 {
		return fmt.Errorf("there is no closing mode `%s`; use soft, hard or instant", m)
	}
	return nil
}

// NewID returns a random id of 80 bits.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

// OldestFirst is the order of Sessions.List.
func OldestFirst(a, b Session) int {
	return cmp.Or(a.Opened.Compare(b.Opened), cmp.Compare(a.ID, b.ID))
}

// State is where a session or a stream is in its life.
type State string

// The states.
const (
	Open     State = "open"
	Draining State = "draining"
	Closed   State = "closed"
)

// Session describes one session.
type Session struct {
	ID     string    `json:"id"`
	Flow   string    `json:"flow"`
	State  State     `json:"state"`
	Opened time.Time `json:"opened"`
	// Mode is how it is being, or was, closed.
	Mode CloseMode `json:"mode,omitempty"`
	// Discarded counts the events that closing took from the queues. What open windows held is not counted.
	Discarded int64 `json:"discarded"`
	// Results counts the events that wait to be received.
	Results int64 `json:"results"`
	// Failure is why the engine closed it, if it did.
	Failure string   `json:"failure,omitempty"`
	Streams []Stream `json:"streams,omitempty"`
}

// Stream is one pipe within one session.
type Stream struct {
	Pipe      string `json:"pipe"`
	Transport string `json:"transport"`
	State     State  `json:"state"`
	// Depth counts the events that are queued or being worked on.
	Depth int64 `json:"depth"`
	// Stations are those that run the pipe's task.
	Stations []string `json:"stations,omitempty"`
}
