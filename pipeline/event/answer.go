package event

// Answer is the cause of a rejection that brings its own event for the connector's `err` port, in
// place of [Failure]'s. Where that port is not connected it is an error like any other.
type Answer struct {
	Cause error
	// Event's values went through value.Freeze, as any worker may read them.
	Event Event
}

func (a *Answer) Error() string { return a.Cause.Error() }

func (a *Answer) Unwrap() error { return a.Cause }
