package crononome

import (
	"testing"
	"time"

	"temblor/codec/value"
)

// A Wednesday.
var start = time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)

func TestNext(t *testing.T) {
	for expr, want := range map[string]string{
		"* * * * * *":              "2025-01-01 12:00:01",
		"0 0 12 * * *":             "2025-01-02 12:00:00",
		"10/20 5-7,30 * * * *":     "2025-01-01 12:05:10",
		"0 30 9 ? * Sat,sunday":    "2025-01-04 09:30:00",
		"0 0 0 * * 1":              "2025-01-05 00:00:00",
		"0 0 0 13 * Fri":           "2025-06-13 00:00:00",
		"0 0 0 29 Feb *":           "2028-02-29 00:00:00",
		"0 0 0 1 May-Aug/2 * 2030": "2030-05-01 00:00:00",
		"@monthly":                 "2025-02-01 00:00:00",
		"0 0 0 30 2 *":             "0001-01-01 00:00:00",
	} {
		var s Schedule
		if err := s.Bind(value.String(expr)); err != nil {
			t.Errorf("%s: %v", expr, err)
		} else if got := s.Next(start).Format(time.DateTime); got != want {
			t.Errorf("%s: %s, want %s", expr, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, expr := range []string{"", "60 * * * * *", "*/0 * * * * *", "5-1 * * * * *", "* * * * * 0", "* * * * Ma *", "1,,2 * * * * *", "@never"} {
		if new(Schedule).Bind(value.String(expr)) == nil {
			t.Errorf("%q was accepted", expr)
		}
	}
}

// FuzzSchedule checks Next against trying each second in turn.
func FuzzSchedule(f *testing.F) {
	f.Add("*/7 3-50/4 * ? Jan,Dec 1-7 2025", uint16(9))
	f.Add("@hourly", uint16(43199))
	f.Fuzz(func(t *testing.T, expr string, offset uint16) {
		var s Schedule
		if s.Bind(value.String(expr)) != nil {
			return
		}
		from := start.Add(time.Duration(offset) * time.Second)
		next := s.Next(from)
		for at := from.Add(time.Second); at.Sub(from) < 2*time.Hour; at = at.Add(time.Second) {
			due := true
			for unit, n := range [units]int{at.Second(), at.Minute(), at.Hour(), at.Day(), int(at.Month()), int(at.Weekday()) + 1, at.Year()} {
				due = due && s.allows(unit, n)
			}
			if due != at.Equal(next) {
				t.Fatalf("next is %v, but at %v due is %v", next, at, due)
			} else if due {
				return
			}
		}
	})
}

func BenchmarkNext(b *testing.B) {
	var s Schedule
	if err := s.Bind(value.String("0 30 9 * * Mon-Fri")); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		s.Next(start)
	}
}
