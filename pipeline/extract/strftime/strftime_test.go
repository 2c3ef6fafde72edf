package strftime_test

import (
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"temblor/pipeline/extract/strftime"
)

func layout(t *testing.T, format string) *strftime.Layout {
	t.Helper()
	l, err := strftime.Compile(format)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestAgreesWithGNUDate(t *testing.T) {
	const format = "%Y %C %y %G %g %m %d %e %j %U %W %V %w %u %H %k %I %l %M %S %s %b %B %a %A %p %P %z %:z %::z %D %F %R %T %-d %_m"
	rng, l := rand.New(rand.NewPCG(3, 4)), layout(t, format)
	var input, want []byte
	for range 3000 {
		seconds := rng.Int64N(9e9)
		input = append(strconv.AppendInt(append(input, '@'), seconds, 10), '\n')
		want = append(l.Append(want, time.Unix(seconds, 0).In(time.FixedZone("", -3*3600-1800))), '\n')
	}
	date := exec.Command("date", "-f", "-", "+"+format)
	date.Env, date.Stdin = []string{"TZ=XXX3:30", "LC_ALL=C"}, strings.NewReader(string(input))
	got, err := date.Output()
	if err != nil {
		t.Skip("GNU date is not installed:", err)
	}
	for i, line := range strings.Split(string(got), "\n") {
		if ours := strings.SplitN(string(want), "\n", i+2)[i]; ours != line {
			t.Fatalf("ours %q\ndate %q", ours, line)
		}
	}
}

func TestReadsWhatItWrites(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, format := range []string{
		"%+", "%s%.f", "%c.%f %z", "%Y%j%H%M%S%9f%::z", "%G-W%V-%u %r %.9f %z", "%Y %U %a %T%.f%z", "%C%y %W %A %T%.f%z", "%v %-I%P %M %S.%f %:z",
	} {
		l := layout(t, format)
		for range 2000 {
			want := rng.Int64N(18e18/2)/int64(1+999*rng.IntN(2))*int64(1-2*rng.IntN(2)) + 1
			text := string(l.Append(nil, time.Unix(0, want).In(time.FixedZone("", (rng.IntN(97)-48)*900))))
			if got, fault := l.Parse(text); got != want {
				t.Fatalf("%q on %q: %d (%v), want %d", format, text, got, fault, want)
			}
		}
	}
}

func TestParse(t *testing.T) {
	for _, c := range []struct{ format, text, want string }{
		{"%+", "2024-02-29 01:02:03.5z", "2024-02-29T01:02:03.5Z"},
		{"%+", "2016-12-31T23:59:60Z", "2017-01-01T00:00:00Z"},
		{"%d/%b/%Y:%T %z", "02/mar/2026:10:00:01 -0130", "2026-03-02T11:30:01Z"},
		{"%D %R %Z", "1/2/69 3:04 GMT", "2069-01-02T03:04:00Z"},
		{"%F %R %Z", "2024-01-01 00:00 CET", "does not give its offset"},
		{"%F %R", "2023-02-29 00:00", "no such date"},
		{"%F %R", "2023-02-01 24:00", "no such date"},
		{"%a %F %R", "Mon 2026-03-03 00:00", "no such date"},
		{"%F", "2023-02-01", "whole date"},
		{"%F %R", "2023-02-01 00:00:00", "goes on"},
		{"%F %R", "2023/02/01 00:00", "does not fit"},
		{"%F %R", "9999-02-01 00:00", "2262"},
	} {
		nanos, fault := layout(t, c.format).Parse(c.text)
		got := fault.Reason
		if got == "" {
			got = time.Unix(0, nanos).UTC().Format(time.RFC3339Nano)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q on %q: %s, want %s", c.format, c.text, got, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("%+ %a %3f", "2024-02-29T01:02:03.5+01:00 Thu 500")
	f.Fuzz(func(t *testing.T, format, text string) {
		if l, err := strftime.Compile(format); err == nil {
			nanos, fault := l.Parse(text)
			if l.Append(nil, time.Unix(0, nanos)); fault.At < 0 || fault.At > len(text) {
				t.Fatalf("fault at %d", fault.At)
			}
		}
	})
}
