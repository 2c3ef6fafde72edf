package stdlib

import (
	"strings"
	"time"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

func nanosModule() Module {
	m := Module{Doc: "Durations and times, which are counted in nanoseconds."}
	for _, unit := range []struct {
		short, name string
		length      time.Duration
	}{
		{"micros", "microsecond", time.Microsecond}, {"millis", "millisecond", time.Millisecond},
		{"seconds", "second", time.Second}, {"minutes", "minute", time.Minute}, {"hours", "hour", time.Hour},
		{"days", "day", 24 * time.Hour}, {"weeks", "week", 7 * 24 * time.Hour},
	} {
		m.Constants = append(m.Constants, Constant{Name: "NANOS_PER_" + strings.ToUpper(unit.name), Value: value.Int(int64(unit.length))})
		m.Functions = append(m.Functions,
			scaler("from_"+unit.short+"("+unit.short+": number) -> number", "So many "+unit.name+"s in nanoseconds.", uint64(unit.length)),
			unary("to_"+unit.short+"(nanos: number) -> float", "So many nanoseconds in "+unit.name+"s.",
				func(v value.Value) value.Value { return value.Float(v.Float() / float64(unit.length)) }))
		if unit.short != "weeks" { // 1970 began on a Thursday
			m.Functions = append(m.Functions, native("truncate_"+unit.short+"(nanos: integer) -> integer",
				"Rounds down to a whole "+unit.name+".", truncator(uint64(unit.length))))
		}
	}
	return m
}

func truncator(unit uint64) Call {
	return func(_ *event.Context, args []value.Value) (value.Value, error) {
		size, negative := magnitude(args[0])
		if negative {
			size += unit - 1
		}
		return product(size/unit, unit, negative)
	}
}
