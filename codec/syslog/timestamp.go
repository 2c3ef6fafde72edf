package syslog

import (
	"strings"
	"time"

	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

// The whole years that nanoseconds in an int64 can reach.
const firstYear, lastYear = 1678, 2261

// stamp is a time as written.
type stamp struct {
	year, month, day   int
	second, nanosecond int // of the day
	offset             int // seconds east of UTC, if zoned
	zoned              bool
}

// twoDigits returns the number at s[i:i+2], which must exist, or one past every range if it is none.
func twoDigits(s string, i int) int {
	tens, units := s[i]-'0', s[i+1]-'0'
	if tens > 9 || units > 9 {
		return 9999
	}
	return int(tens)*10 + int(units)
}

func (t *stamp) exists() bool {
	if t.year < firstYear || t.year > lastYear || t.month < 1 || t.month > 12 || t.day < 1 {
		return false
	}
	if t.month == 2 && t.year%4 == 0 && (t.year%100 != 0 || t.year%400 == 0) {
		return t.day <= 29
	}
	return t.day <= [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[t.month-1]
}

func (t *stamp) unixNano(zone *time.Location) int64 {
	var seconds int64
	if t.zoned || zone == time.UTC {
		seconds = int64(t.days())*86400 + int64(t.second)
	} else {
		seconds = time.Date(t.year, time.Month(t.month), t.day, t.second/3600, 0, t.second%3600, 0, zone).Unix()
	}
	return (seconds-int64(t.offset))*1e9 + int64(t.nanosecond)
}

// days returns the days since 1970. It counts in years that start in March, and so end in their leap day.
func (t *stamp) days() int {
	const before1970 = 719_468
	months := uint(t.year*12 + t.month - 3)
	year, month := months/12, months%12
	return int(year*365+year/4-year/100+year/400+(153*month+2)/5) + t.day - 1 - before1970
}

// cutClock cuts `08:15:02` and any fraction of a second.
func (t *stamp) cutClock(s string) (rest string, ok bool) {
	if len(s) < 8 || s[2] != ':' || s[5] != ':' {
		return s, false
	}
	hour, minute, second := twoDigits(s, 0), twoDigits(s, 3), twoDigits(s, 6)
	t.second, s = hour*3600+minute*60+second, s[8:]
	if len(s) > 1 && (s[0] == '.' || s[0] == ',') && wire.IsDigit(s[1]) {
		end := wire.SkipDigits(s, 1)
		digits := min(end-1, 9)
		fraction, _ := cutNumber(s[1:1+digits], 9)
		t.nanosecond, s = fraction*[...]int{0, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}[digits], s[end:]
	}
	return s, hour < 24 && minute < 60 && second <= 60
}

// cutOffset cuts `Z`, `+01:00` or `+0100`, if s begins with one.
func (t *stamp) cutOffset(s string) string {
	if s != "" && s[0]|0x20 == 'z' {
		t.zoned = true
		return s[1:]
	}
	end := len("+0100")
	if len(s) > 3 && s[3] == ':' {
		end++
	}
	if len(s) < end || s[0] != '+' && s[0] != '-' || twoDigits(s, 1) > 23 || twoDigits(s, end-2) > 59 {
		return s
	}
	t.zoned, t.offset = true, twoDigits(s, 1)*3600+twoDigits(s, end-2)*60
	if s[0] == '-' {
		t.offset = -t.offset
	}
	return s[end:]
}

// cutISOTime cuts an RFC 3339 time, which may have a space for its T and may lack its offset.
func cutISOTime(s string, zone *time.Location) (timestamp value.Value, rest string, ok bool) {
	if len(s) < 11 || s[4] != '-' || s[7] != '-' || s[10]|0x20 != 't' && s[10] != ' ' {
		return timestamp, s, false
	}
	t := stamp{year: twoDigits(s, 0)*100 + twoDigits(s, 2), month: twoDigits(s, 5), day: twoDigits(s, 8)}
	if rest, ok = t.cutClock(s[11:]); !ok || !t.exists() {
		return timestamp, s, false
	}
	rest = t.cutOffset(rest)
	return value.Int(t.unixNano(zone)), rest, true
}

// cutTime cuts a time in any of the forms that devices write, up to a space or a colon.
func cutTime(s string, now int64, zone *time.Location) (timestamp value.Value, rest string, ok bool) {
	if s != "" && (s[0] == '*' || s[0] == '.') { // Cisco's marks for a clock that is not synchronised
		s = s[1:]
	}
	if timestamp, rest, ok = cutISOTime(s, zone); !ok {
		timestamp, rest, ok = cutBSDTime(s, now, zone)
	}
	return timestamp, rest, ok && (rest == "" || rest[0] == ' ' || rest[0] == ':')
}

// cutBSDTime cuts `Mar  4 08:15:02`, with a year before, between or after, and a zone after.
func cutBSDTime(s string, now int64, zone *time.Location) (timestamp value.Value, rest string, ok bool) {
	const months = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec "
	var t stamp
	if s = t.cutYear(s); len(s) < 4 {
		return timestamp, s, false
	}
	at := strings.Index(months, s[:4])
	if at%4 != 0 {
		return timestamp, s, false
	}
	t.month = at/4 + 1
	t.day, s = cutNumber(skipSpaces(s[4:]), 2)
	if s, ok = t.cutClock(t.cutYear(skipSpaces(s))); !ok {
		return timestamp, s, false
	}
	rest = t.cutZoneAndYear(t.cutOffset(s))
	if t.year == 0 {
		t.chooseYear(now)
	}
	return value.Int(t.unixNano(zone)), rest, t.exists()
}

// cutYear cuts a plausible year and the space after it, if there is one and t has none.
func (t *stamp) cutYear(s string) string {
	year, rest := cutNumber(s, 4)
	if t.year != 0 || year < 1970 || year > 2099 || !strings.HasPrefix(rest, " ") {
		return s
	}
	t.year = year
	return rest[1:]
}

// The abbreviations with one meaning, in hours east of UTC. Any other is the configured zone.
var zoneHours = map[string]int{
	"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9,
	"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "EDT": -4, "MDT": -6, "PDT": -7,
}

// cutZoneAndYear cuts ` CET` and ` 2026`, as far as s begins with them. A word in capitals is a
// zone, not a host or a tag, if it is UTC or GMT, or stands before a year or Cisco's `: %`.
func (t *stamp) cutZoneAndYear(s string) string {
	if !strings.HasPrefix(s, " ") {
		return s
	}
	end := 1
	for end < len(s) && s[end]-'A' < 26 {
		end++
	}
	name, after := s[1:end], s[end:]
	if name == "" {
		after = s
	} else if len(name) < 3 || len(name) > 5 {
		return s
	}
	hours, known := zoneHours[name]
	spaced, colon := strings.HasPrefix(after, " "), strings.HasPrefix(after, ":")
	if spaced && len(t.cutYear(after[1:])) < len(after)-1 {
		after = after[len(" 2026"):]
	} else if isZone := strings.HasPrefix(after, ": %") || known && (colon || spaced && hours == 0); !isZone {
		return s
	}
	if known {
		t.zoned, t.offset = true, hours*3600
	}
	return after
}

// chooseYear picks the year that brings t nearest to now. A leap day may be two years away.
func (t *stamp) chooseYear(now int64) {
	thisYear, reach := time.Unix(0, now).UTC().Year(), 1
	if t.month == 2 && t.day == 29 {
		reach = 2
	}
	candidate, nearest := *t, int64(-1)
	for candidate.year = thisYear - reach; candidate.year <= thisYear+reach; candidate.year++ {
		gap := candidate.unixNano(time.UTC) - now
		if gap = max(gap, -gap); candidate.exists() && (nearest < 0 || gap < nearest) {
			t.year, nearest = candidate.year, gap
		}
	}
}
