package strftime

import (
	"strconv"
	"time"
)

// moment is a time with its costly parts worked out once.
type moment struct {
	time.Time
	year, day            int
	month                time.Month
	hour, minute, second int
}

func newMoment(t time.Time) moment {
	m := moment{Time: t}
	m.year, m.month, m.day = t.Date()
	m.hour, m.minute, m.second = t.Clock()
	return m
}

// Append appends t, in its own zone.
func (l *Layout) Append(dst []byte, t time.Time) []byte {
	m := newMoment(t)
	for i := range l.items {
		switch it := &l.items[i]; it.field {
		case literal, blank:
			dst = append(dst, it.text...)
		case monthName:
			dst = appendName(dst, m.month.String(), it.width)
		case weekdayName:
			dst = appendName(dst, t.Weekday().String(), it.width)
		case meridiem:
			dst = append(dst, it.text[m.hour/12*2:][:2]...)
		case fraction:
			dst = appendFraction(dst, t.Nanosecond(), it)
		case offset:
			_, seconds := t.Zone()
			dst = appendOffset(dst, seconds, it)
		case zoneName:
			name, _ := t.Zone()
			dst = append(dst, name...)
		default:
			dst = appendNumber(dst, m.number(it.field), it.width, it.pad)
		}
	}
	return dst
}

func (m *moment) number(f field) int {
	switch f {
	case year:
		return m.year
	case century:
		return m.year / 100
	case shortYear:
		return m.year % 100
	case month:
		return int(m.month)
	case day:
		return m.day
	case hour:
		return m.hour
	case hour12:
		return (m.hour+11)%12 + 1
	case meridiem:
		return m.hour / 12
	case minute:
		return m.minute
	case second:
		return m.second
	case nanosecond:
		return m.Nanosecond()
	case unix:
		return int(m.Unix())
	case yearDay:
		return m.YearDay()
	case weekdayFromSunday:
		return int(m.Weekday())
	case weekdayFromMonday:
		return int(m.Weekday()+6)%7 + 1
	case sundayWeek:
		return (m.YearDay() + 6 - int(m.Weekday())) / 7
	case mondayWeek:
		return (m.YearDay() + 7 - m.number(weekdayFromMonday)) / 7
	case shortISOYear:
		return m.number(isoYear) % 100
	}
	y, week := m.ISOWeek()
	if f == isoYear {
		return y
	}
	return week
}

func appendName(dst []byte, name string, letters int) []byte {
	if letters > 0 {
		name = name[:letters]
	}
	return append(dst, name...)
}

func appendNumber(dst []byte, n, width int, pad byte) []byte {
	for bound := 10; width > 1 && pad != 0; width, bound = width-1, bound*10 {
		if n < bound {
			dst = append(dst, pad)
		}
	}
	return strconv.AppendInt(dst, int64(n), 10)
}

func appendFraction(dst []byte, nanos int, it *item) []byte {
	digits := 9
	for digits > it.width && (it.width > 0 || nanos%1000 == 0) {
		digits, nanos = digits-3, nanos/1000
	}
	if digits == 0 {
		return dst
	}
	return appendNumber(append(dst, it.text...), nanos, digits, '0')
}

func appendOffset(dst []byte, seconds int, it *item) []byte {
	sign := byte('+')
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	dst = appendNumber(append(dst, sign), seconds/3600, 2, '0')
	for _, part := range []int{seconds / 60 % 60, seconds % 60}[:it.width-1] {
		dst = appendNumber(append(dst, it.text...), part, 2, '0')
	}
	return dst
}
