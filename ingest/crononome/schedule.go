package crononome

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"temblor/codec/config"
	"temblor/codec/value"
)

const (
	second = iota
	minute
	hour
	day
	month
	weekday
	year
	units
)

type unit struct {
	name        string
	first, last int
	words       []string
}

var calendar = [units]unit{
	{"second", 0, 59, nil}, {"minute", 0, 59, nil}, {"hour", 0, 23, nil}, {"day of the month", 1, 31, nil},
	{"month", 1, 12, []string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"}},
	{"day of the week", 1, 7, []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}},
	{"year", 1970, 2100, nil},
}

var shorthands = map[string]string{
	"@yearly": "0 0 0 1 1 *", "@monthly": "0 0 0 1 * *", "@weekly": "0 0 0 * * 1", "@daily": "0 0 0 * * *", "@hourly": "0 0 * * * *",
}

// Schedule is a cron expression in Tremor's dialect, which differs from crontab's: it has seconds
// and years, Sunday is 1, and a day must match both of its fields.
type Schedule struct {
	allowed [units][]bool // from each unit's first value
}

// Bind implements config.Binder.
func (s *Schedule) Bind(v value.Value) error {
	if v.Kind() != value.KindString {
		return config.Expected("a string", v)
	}
	text := strings.ToLower(strings.TrimSpace(v.Str()))
	if long, short := shorthands[text]; short {
		text = long
	}
	fields := strings.Fields(text)
	if len(fields) == year {
		fields = append(fields, "*")
	}
	if len(fields) != units {
		return &config.Error{Message: "a schedule has six or seven fields", Hint: `write "SECOND MINUTE HOUR DAY MONTH WEEKDAY", such as "0 30 9 * * Mon-Fri"`}
	}
	for i, u := range calendar {
		s.allowed[i] = make([]bool, u.last-u.first+1)
		for term := range strings.SplitSeq(fields[i], ",") {
			if err := u.allow(s.allowed[i], term); err != nil {
				return fmt.Errorf("the %s: %w", u.name, err)
			}
		}
	}
	return nil
}

// allow reads `*`, `?`, `A` or `A-B`, with or without `/STEP`.
func (u unit) allow(allowed []bool, term string) (err error) {
	span, stepText, stepped := strings.Cut(term, "/")
	from, to, step := u.first, u.last, 1
	if stepped {
		if step, err = strconv.Atoi(stepText); err != nil || step < 1 || step > len(allowed) {
			return fmt.Errorf("the step %q is not from 1 to %d", stepText, len(allowed))
		}
	}
	if span != "*" && span != "?" {
		low, high, ranged := strings.Cut(span, "-")
		if from, err = u.ordinal(low); err != nil {
			return err
		}
		if ranged {
			if to, err = u.ordinal(high); err != nil {
				return err
			}
		} else if !stepped {
			to = from
		}
	}
	if from > to {
		return fmt.Errorf("the range %q runs backwards", span)
	}
	for ; from <= to; from += step {
		allowed[from-u.first] = true
	}
	return nil
}

func (u unit) ordinal(text string) (int, error) {
	if i := slices.IndexFunc(u.words, func(word string) bool { return len(text) >= 3 && strings.HasPrefix(word, text) }); i >= 0 {
		return u.first + i, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < u.first || n > u.last {
		return 0, fmt.Errorf("%q is not from %d to %d", text, u.first, u.last)
	}
	return n, nil
}

func (s *Schedule) allows(unit, n int) bool {
	n -= calendar[unit].first
	return n >= 0 && s.allowed[unit][n]
}

// Next returns the first time of the schedule that is later than after, or the zero time.
func (s *Schedule) Next(after time.Time) time.Time {
	for t := after.UTC().Truncate(time.Second).Add(time.Second); t.Year() <= calendar[year].last; {
		switch y, m, d := t.Date(); {
		case !s.allows(year, y):
			t = time.Date(y+1, 1, 1, 0, 0, 0, 0, time.UTC)
		case !s.allows(month, int(m)):
			t = time.Date(y, m+1, 1, 0, 0, 0, 0, time.UTC)
		case !s.allows(day, d) || !s.allows(weekday, int(t.Weekday())+1):
			t = time.Date(y, m, d+1, 0, 0, 0, 0, time.UTC)
		case !s.allows(hour, t.Hour()):
			t = t.Truncate(time.Hour).Add(time.Hour)
		case !s.allows(minute, t.Minute()):
			t = t.Truncate(time.Minute).Add(time.Minute)
		case !s.allows(second, t.Second()):
			t = t.Add(time.Second)
		default:
			return t
		}
	}
	return time.Time{}
}
