package deliver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"temblor/egress/deliver/delivertest"
)

// A transcript is commands, each followed by indented lines that say all that the machine then does.
// Pauses are 100ms, 200ms and so on up to 1s, without jitter.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("no transcripts", err)
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var s *script
		lines := strings.Split(string(content), "\n")
		for i, line := range lines {
			words := strings.Fields(line)
			if len(words) == 0 || line[0] == '#' || line[0] == ' ' {
				continue
			}
			if words[0] == "new" {
				s = newScript(t, words[1:])
			}
			var want []string
			for _, next := range lines[i+1:] {
				if !strings.HasPrefix(next, " ") {
					break
				}
				want = append(want, strings.TrimSpace(next))
			}
			if got := s.do(words[0], words[1:]); !slices.Equal(got, want) {
				t.Errorf("%s:%d: %s\n got: %q\nwant: %q", file, i+1, line, got, want)
			}
		}
	}
}

// script drives a machine as the driver does, and is its observer.
type script struct {
	*machine
	rig      *delivertest.Rig
	now      instant
	underWay map[int]*Request
	said     []string
	problem  bool
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func duration(text string) time.Duration {
	d, _ := time.ParseDuration(text)
	return d
}

func newScript(t *testing.T, settings []string) *script {
	s := &script{rig: delivertest.New(t), underWay: map[int]*Request{}}
	s.rig.Rejected = func(payload []byte, cause error) { s.say("rejected %s: %v", payload, cause) }
	o, backoff := Options{Endpoints: []string{"A"}}, s.rig.Env.Reconnect
	backoff.Jitter, backoff.Max = false, time.Second
	for _, setting := range settings {
		switch key, text, _ := strings.Cut(setting, "="); key {
		case "endpoints":
			o.Endpoints = strings.Split(text, ",")
		case "messages":
			o.MaxMessages = number(text)
		case "bytes":
			o.MaxBytes = number(text)
		case "linger":
			o.Linger = duration(text)
		case "concurrency":
			o.Concurrency = number(text)
		case "retries":
			backoff.MaxRetries = number(text)
		case "one-envelope":
			o.OneEnvelope = true
		case "eager":
			o.Hangups = make(chan struct{})
		case "replayable":
			s.rig.Replayable = true
		default:
			t.Fatalf("unknown setting %s", key)
		}
	}
	s.machine = newMachine(o, backoff, func() float64 { return 0 }, s)
	return s
}

func (s *script) say(format string, args ...any) {
	s.said = append(s.said, fmt.Sprintf(format, args...))
}
func (s *script) failing(i int, cause error) { s.say("%s is failing: %v", s.Endpoints[i], cause) }
func (s *script) recovered(i int)            { s.say("%s has recovered", s.Endpoints[i]) }
func (s *script) retrying()                  {}

func (s *script) stuck(cause error) {
	if s.problem != (cause != nil) {
		s.problem = cause != nil
		s.say("problem: %v", cause)
	}
}

var verdicts = map[string]Verdict{"ok": Delivered, "retry": Retry, "split": Split, "too-large": TooLarge, "reject": Reject, "sent": Sent}

func (s *script) do(command string, args []string) []string {
	s.said = nil
	before := s.rig.Settled.Load()
	switch command {
	case "offer":
		for parcel := range strings.SplitSeq(strings.Join(args, " "), "|") {
			s.rig.Offer(strings.Fields(parcel)...)
			s.add(s.rig.Outlet.TryNext(), s.now)
		}
	case "at":
		s.now = duration(args[0])
	case "hasten":
		s.rig.Outlet.Hasten()
	case "close":
		s.close(s.now)
	case "confirm":
		s.confirm(number(args[0]), nil, s.now)
	case "lose":
		s.confirm(number(args[0]), errors.New("reset"), s.now)
	case "new":
	default:
		s.answer(verdicts[command], args)
	}
	if settled := s.rig.Settled.Load() - before; settled > 0 {
		s.say("parcels settled: %d", settled)
	}
	r, due := s.next(s.now)
	for ; r != nil; r, due = s.next(s.now) {
		s.underWay[r.Slot] = r
		s.say("%d to %s: %v", r.Slot, s.Endpoints[r.Endpoint], payloads(r))
	}
	if due != never {
		s.say("wait until %v", due)
	}
	if s.checkAt() != never {
		s.say("check at %v", s.checkAt())
	}
	if s.done() {
		s.say("done")
	}
	return s.said
}

// answer finishes a request: its slot, then "+1" to accept a message, "-1" to refuse one, or a pause.
func (s *script) answer(verdict Verdict, args []string) {
	r, result := s.underWay[number(args[0])], Result{Verdict: verdict, Cause: errors.New("no")}
	for _, arg := range args[1:] {
		switch i := number(arg[1:]); arg[0] {
		case '+':
			r.Accept(i, i+1)
		case '-':
			r.Refuse(i, errors.New("bad"))
		default:
			result.After = duration(arg)
		}
	}
	s.finish(r, result, s.now)
}

func payloads(r *Request) (all []string) {
	for _, m := range r.Messages() {
		all = append(all, string(m.Payload))
	}
	return all
}
