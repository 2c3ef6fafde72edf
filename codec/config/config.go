// Package config binds a configuration value to a typed struct.
//
// A field's tags give its key and its line in the reference:
//
//	URL string `config:"url,required" doc:"Where to listen."`
//
// `config:"path|dir"` accepts either key. Defaults are what the struct holds beforehand. Embedded
// structs lend their fields, and a pointer tells an absent key from a zero. A time.Duration is
// nanoseconds or text such as "1.5s"; a [Size] is bytes or text such as "8MiB"; a value.Value takes
// anything. A type can read itself as a [Binder], and check itself as a [Validator].
package config

import (
	"errors"
	"strings"

	"temblor/codec/value"
)

// Binder is a type that reads itself from a value.
type Binder interface{ Bind(v value.Value) error }

// Validator is a type that checks itself once it is bound.
type Validator interface{ Validate() error }

// Error is a fault at one place in a configuration.
type Error struct {
	// Path leads to the fault: record keys, and array indexes in decimal.
	Path []string
	// AtKey means that the last key of Path is at fault, not its value.
	AtKey   bool
	Message string
	Hint    string
}

// Error returns the message with its path and hint.
func (e *Error) Error() string {
	if e.Hint == "" {
		return e.Summary()
	}
	return e.Summary() + "; " + e.Hint
}

// Summary returns the message with its path.
func (e *Error) Summary() string {
	if len(e.Path) == 0 || e.AtKey {
		return e.Message
	}
	return "`" + strings.Join(e.Path, ".") + "`: " + e.Message
}

// Invalid returns an Error at the value of key.
func Invalid(key, message string) error { return &Error{Path: []string{key}, Message: message} }

// Under places err, which may be nil or any error, below the given keys.
func Under(err error, keys ...string) error {
	if err == nil {
		return nil
	}
	placed := Error{Message: err.Error()}
	if inner, ok := errors.AsType[*Error](err); ok {
		placed = *inner
	}
	placed.Path = append(keys[:len(keys):len(keys)], placed.Path...)
	return &placed
}
