package natsclient

import (
	"errors"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"temblor/codec/value"
)

// longestSubject keeps well within a server's longest line, past which it hangs up.
const longestSubject = 1024

// CheckSubject checks a subject to publish to or, with wildcards, to subscribe to.
func CheckSubject(subject string, wildcards bool) error {
	if len(subject) > longestSubject || strings.ContainsFunc(subject, func(r rune) bool { return r <= ' ' }) {
		return errors.New("a subject has no spaces, and at most 1024 bytes")
	}
	ended := false
	for token := range strings.SplitSeq(subject, ".") {
		switch {
		case token == "":
			return errors.New("a subject is words with one dot between each")
		case ended:
			return errors.New("`>` can only end a subject")
		case !wildcards && (token == "*" || token == ">"):
			return errors.New("a subject to publish to has no wildcards")
		}
		ended = token == ">"
	}
	return nil
}

// Packed is all of a message but its data, as a source's note or a sink's envelope: its subject, its
// reply subject, and then each header's name and value.
type Packed []byte

// Append appends s.
func (p Packed) Append(s string) Packed { return protowire.AppendString(p, s) }

// Next takes the next text, which borrows from p.
func (p *Packed) Next() string {
	text, size := protowire.ConsumeBytes(*p)
	*p = (*p)[max(size, 0):]
	return value.Borrow(text)
}

// Connector is the settings that the two halves of the `nats` connector share.
type Connector struct {
	Settings
	Subject   string `config:"subject" doc:"The subject to publish to, unless an event names another; and to subscribe to, unless there are subjects."`
	JetStream bool   `config:"jetstream" doc:"Read from a stream by a durable consumer, and have each publication confirmed by a stream."`
}
