package survey

import (
	"fmt"
	"strings"

	"temblor/bench/scenario"
)

// each wants one right line out for each line in, in order.
func each(right func(n int, in, out string) bool) func(in, out []string) error {
	return func(in, out []string) error {
		if len(in) != len(out) {
			return fmt.Errorf("%d lines came out, not %d", len(out), len(in))
		}
		for n := range in {
			if !right(n, in[n], out[n]) {
				return fmt.Errorf("wrong output for line %d: %.600s", n, out[n])
			}
		}
		return nil
	}
}

func identical(_ int, in, out string) bool { return in == out }

func sameJSON(_ int, in, out string) bool { return scenario.SameJSON(in, out) }

func traced(n int, _, out string) bool { return strings.Contains(out, scenario.ID(n)) }

func always(want string) func(int, string, string) bool {
	return func(_ int, _, out string) bool { return out == want }
}

// holds wants a record that has the line's ID, and nothing more, under a key.
func holds(key string) func(int, string, string) bool {
	return func(n int, _, out string) bool { return scenario.Field(out, key).Str() == scenario.ID(n) }
}

// counted wants the member n of the output lines to show that each event was in so many windows, or up to `most`.
func counted(least, most int) func(in, out []string) error {
	return func(in, out []string) error {
		total := 0
		for _, line := range out {
			var n int
			if _, err := fmt.Sscanf(line, `{"n":%d`, &n); err != nil {
				return fmt.Errorf("wrong output: %.600s", line)
			}
			total += n
		}
		if total < least*len(in) || total > most*len(in) {
			return fmt.Errorf("the windows held %d events, of %d sent", total, len(in))
		}
		return nil
	}
}

func nothing(_, out []string) error {
	if len(out) > 0 {
		return fmt.Errorf("wrong output: %.600s", out[0])
	}
	return nil
}
