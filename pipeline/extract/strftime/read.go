package strftime

import (
	"math"
	"math/bits"
	"strings"
	"time"
)

// Fault says why a text is not a time. It is not an error value, so that a mere test costs nothing.
type Fault struct {
	Reason string // "" for no fault
	At     int    // a byte of the text
}

// reading is the fields found so far.
type reading struct {
	rest   string
	values [fieldCount]int
	found  uint32
}

func (r *reading) has(f field) bool { return r.found>>f&1 != 0 }

// set fails if the field was read before with another value.
func (r *reading) set(f field, n int) bool {
	consistent := !r.has(f) || r.values[f] == n
	r.values[f], r.found = n, r.found|1<<f
	return consistent
}

// Parse reads all of text as a time, in nanoseconds since 1970. It needs a date, an hour and a
// minute, or else `%s`. A time with no offset is in UTC.
func (l *Layout) Parse(text string) (int64, Fault) {
	r := reading{rest: text}
	for i := range l.items {
		if at := len(text) - len(r.rest); !r.read(&l.items[i]) {
			return 0, Fault{"the text does not fit the format", at}
		}
	}
	if r.rest != "" {
		return 0, Fault{"the text goes on after the format ends", len(text) - len(r.rest)}
	}
	seconds, reason := r.resolve()
	if reason == "" && (seconds < math.MinInt64/1_000_000_000 || seconds >= math.MaxInt64/1_000_000_000) {
		reason = "the time is not between the years 1677 and 2262"
	}
	if reason != "" {
		return 0, Fault{reason, len(text)}
	}
	return seconds*1e9 + int64(r.values[nanosecond]), Fault{}
}

func (r *reading) read(it *item) bool {
	switch it.field {
	case literal:
		return r.skip(it.text) || it.pad != 0 && (r.skip(" ") || r.skipFolded(it.text))
	case blank:
		r.skipBlanks()
		return true
	case monthName:
		return r.name(month, 1, 12, func(n int) string { return time.Month(n).String() })
	case weekdayName:
		return r.name(weekdayFromSunday, 0, 6, func(n int) string { return time.Weekday(n).String() })
	case meridiem:
		if r.skipFolded("am") {
			return r.set(meridiem, 0)
		}
		return r.skipFolded("pm") && r.set(meridiem, 1)
	case fraction:
		return r.fraction(it)
	case offset:
		r.skipBlanks()
		seconds, rest, valid := CutOffset(r.rest)
		r.rest = rest
		return valid && r.set(offset, seconds)
	case zoneName:
		name, _, _ := strings.Cut(r.rest, " ")
		if r.rest = r.rest[len(name):]; name == "UTC" || name == "GMT" || name == "Z" {
			return r.set(offset, 0)
		}
		return r.set(zoneName, 0)
	default:
		r.skipBlanks()
		sign := 1
		if it.field == unix && r.skip("-") {
			sign = -1
		}
		n, count := r.digits(it.width)
		return count > 0 && r.set(it.field, sign*n)
	}
}

// skip compares byte by byte, which beats a call for the one or two that a prefix has.
func (r *reading) skip(prefix string) bool {
	for i := range len(prefix) {
		if i >= len(r.rest) || r.rest[i] != prefix[i] {
			return false
		}
	}
	r.rest = r.rest[len(prefix):]
	return true
}

// skipFolded is skip in either case, for a prefix of ASCII letters.
func (r *reading) skipFolded(prefix string) bool {
	for i := range len(prefix) {
		if i >= len(r.rest) || r.rest[i]|0x20 != prefix[i]|0x20 {
			return false
		}
	}
	r.rest = r.rest[len(prefix):]
	return true
}

func (r *reading) skipBlanks() {
	for r.rest != "" && r.rest[0] <= ' ' && strings.IndexByte(blanks, r.rest[0]) >= 0 {
		r.rest = r.rest[1:]
	}
}

func (r *reading) digits(most int) (n, count int) {
	for count < min(most, len(r.rest)) && r.rest[count]-'0' < 10 {
		n = n*10 + int(r.rest[count]-'0')
		count++
	}
	r.rest = r.rest[count:]
	return n, count
}

func (r *reading) name(f field, first, last int, nameOf func(int) string) bool {
	for n := first; n <= last; n++ {
		if name := nameOf(n); r.skipFolded(name[:3]) {
			r.skipFolded(name[3:])
			return r.set(f, n)
		}
	}
	return false
}

func (r *reading) fraction(it *item) bool {
	if !r.skip(it.text) {
		return true // a fraction after a dot may be left out
	}
	most := it.width
	if it.text != "" {
		most = 9
	}
	n, count := r.digits(most)
	if it.text != "" {
		r.digits(len(r.rest)) // those beyond nanoseconds
	}
	for range 9 - count {
		n *= 10
	}
	return count > 0 && (it.text != "" || count == most) && r.set(nanosecond, n)
}

// CutOffset reads `Z`, `+01`, `-0130` or `+01:30` from the start of text, as seconds east of UTC.
func CutOffset(text string) (seconds int, rest string, valid bool) {
	r := reading{rest: text}
	sign := 1
	switch {
	case r.skipFolded("z"), r.skipFolded("utc"):
		return 0, r.rest, true
	case r.skip("-"):
		sign = -1
	case !r.skip("+"):
		return 0, text, false
	}
	hours, count := r.digits(2)
	seconds, valid = hours*3600, count == 2 && hours < 24
	for _, unit := range [...]int{60, 1} {
		before := r.rest
		if colon := r.skip(":"); !colon && unit == 1 {
			break
		}
		n, count := r.digits(2)
		if count < 2 {
			r.rest = before
			break
		}
		seconds, valid = seconds+n*unit, valid && n < 60
	}
	return sign * seconds, r.rest, valid
}

// resolve makes a time of the fields that suffice, and checks all the others against it.
func (r *reading) resolve() (seconds int64, reason string) {
	v := &r.values
	if r.has(zoneName) && !r.has(offset) {
		return 0, "a zone's name does not give its offset; use `%z`"
	}
	leap := 0
	if v[second] == 60 {
		v[second], leap = 59, 1
	}
	local := time.Unix(int64(v[unix]+v[offset]), 0).UTC()
	if !r.has(unix) {
		y, m, d, known := r.date()
		if !known || !r.has(minute) || !r.has(hour) && (!r.has(hour12) || !r.has(meridiem)) {
			return 0, "the format does not give a whole date, an hour and a minute"
		}
		h := v[hour]
		if !r.has(hour) {
			h = v[hour12]%12 + 12*v[meridiem]
		}
		local = time.Date(y, time.Month(m), d, h, v[minute], v[second], 0, time.UTC)
	}
	m := newMoment(local)
	const unchecked = 1<<nanosecond | 1<<unix | 1<<offset | 1<<zoneName
	for left := r.found &^ unchecked; left != 0; left &= left - 1 {
		if f := field(bits.TrailingZeros32(left)); m.number(f) != v[f] {
			return 0, "there is no such date or time"
		}
	}
	return local.Unix() - int64(v[offset]-leap), ""
}

// date returns a day that may lie outside its month, for time.Date to carry over.
func (r *reading) date() (y, m, d int, known bool) {
	v := &r.values
	y, known = r.year(year, shortYear)
	fromSunday, hasWeekday := v[weekdayFromSunday], r.has(weekdayFromSunday) || r.has(weekdayFromMonday)
	if r.has(weekdayFromMonday) {
		fromSunday = v[weekdayFromMonday] % 7
	}
	fromMonday := (fromSunday + 6) % 7
	newYear := func() int { return int(time.Date(y, 1, 1, 0, 0, 0, 0, time.UTC).Weekday()) }
	switch {
	case r.has(month) && r.has(day):
		return y, v[month], v[day], known
	case r.has(yearDay):
		return y, 1, v[yearDay], known
	case r.has(sundayWeek):
		return y, 1, 1 + (7-newYear())%7 + 7*(v[sundayWeek]-1) + fromSunday, known && hasWeekday
	case r.has(mondayWeek):
		return y, 1, 1 + (8-newYear())%7 + 7*(v[mondayWeek]-1) + fromMonday, known && hasWeekday
	default:
		y, known = r.year(isoYear, shortISOYear)
		firstMonday := 4 - (newYear()+2)%7 // week 1 holds the 4th of January
		return y, 1, firstMonday + 7*(v[isoWeek]-1) + fromMonday, known && hasWeekday && r.has(isoWeek)
	}
}

func (r *reading) year(long, short field) (int, bool) {
	switch n := r.values[short]; {
	case r.has(long):
		return r.values[long], true
	case r.has(century):
		return 100*r.values[century] + n, r.has(short)
	case n < 70:
		return 2000 + n, r.has(short)
	default:
		return 1900 + n, true
	}
}
