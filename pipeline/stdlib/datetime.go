package stdlib

import (
	"errors"
	"fmt"
	"time"

	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/extract/strftime"
)

func datetimeModule() Module {
	return Module{
		Doc: "Dates and times. A `time` is nanoseconds since 1970, read in UTC, or a record from `with_timezone`. " +
			"Formats are those of the [`datetime` extractor](extractors.md#datetime).",
		Functions: []Function{
			prepared("parse(text: string, format: string) -> integer", "Reads a time, as nanoseconds since 1970.", prepareParse),
			formatter("format(time: time, format: string) -> string", "Writes a time.", ""),
			formatter("rfc3339(time: time) -> string", "Writes a time such as `2026-03-02T10:00:01.250+01:00`.", "%+"),
			formatter("rfc2822(time: time) -> string", "Writes a time such as `Mon, 2 Mar 2026 10:00:01 +0100`.", "%a, %-d %b %Y %T %z"),
			prepared("with_timezone(time: time, zone) -> record",
				"The same moment as `{\"timestamp\": …, \"tz\": zone}`. A zone is a name such as `\"Europe/Oslo\"`, "+
					"an offset such as `\"+01:00\"`, or a constant of `timezones`.", prepareWithTimezone),
			timePart("year", "The year.", time.Time.Year),
			timePart("month", "The month, from 1.", func(t time.Time) int { return int(t.Month()) }),
			timePart("iso_week", "The week by ISO 8601, from 1.", func(t time.Time) int {
				_, week := t.ISOWeek()
				return week
			}),
			timePart("day_of_month", "The day of the month, from 1.", time.Time.Day),
			timePart("day_of_year", "The day of the year, from 1.", time.Time.YearDay),
			timePart("hour", "The hour, from 0 to 23.", time.Time.Hour),
			timePart("minute", "The minute.", time.Time.Minute),
			timePart("second", "The second.", time.Time.Second),
			timePart("subsecond_millis", "The milliseconds since the second began.", func(t time.Time) int { return t.Nanosecond() / 1e6 }),
			timePart("subsecond_micros", "The microseconds since the second began.", func(t time.Time) int { return t.Nanosecond() / 1e3 }),
			timePart("subsecond_nanos", "The nanoseconds since the second began.", time.Time.Nanosecond),
		},
	}
}

func formatsModule() Module {
	const mail = "%a, %d %b %Y %H:%M:%S %z"
	return Module{Doc: "Common time formats.", Constants: texts("RFC3339", "%+", "RFC2822", mail, "RFC5322", mail)}
}

func newLayouts() *cache[*strftime.Layout] {
	return &cache[*strftime.Layout]{compile: func(format string) (*strftime.Layout, int, error) {
		layout, err := strftime.Compile(format)
		return layout, 0, err
	}}
}

func prepareParse(constants []*value.Value) (Call, error) {
	layouts := newLayouts()
	return func(_ *event.Context, args []value.Value) (value.Value, error) {
		layout, err := layouts.get(args[1].Str())
		if err != nil {
			return value.Value{}, err
		}
		nanos, fault := layout.Parse(args[0].Str())
		if fault.Reason != "" {
			return value.Value{}, fmt.Errorf("cannot read %.60q as `%.60s`: %s, at byte %d", args[0].Str(), args[1].Str(), fault.Reason, fault.At)
		}
		return value.Int(nanos), nil
	}, layouts.prime(constants, 1)
}

// formatter declares a function that writes a time in its second argument's format, or else in fixed.
func formatter(signature, doc, fixed string) Function {
	return prepared(signature, doc, func(constants []*value.Value) (Call, error) {
		layouts, zones := newLayouts(), newZones()
		return writer(func(dst []byte, ctx *event.Context, args []value.Value) ([]byte, error) {
			const mostBytesPerFormatByte = len("2026-03-02T10:00:01.123456789+01:00")/len("%+") + 1
			format := fixed
			if len(args) > 1 {
				format = args[1].Str()
			}
			t, err := zones.timeOf(args[0])
			if err = errors.Join(err, fits(ctx, len(format), mostBytesPerFormatByte)); err != nil {
				return nil, err
			}
			layout, err := layouts.get(format)
			if err != nil {
				return nil, err
			}
			return layout.Append(dst, t), nil
		}).call(), layouts.prime(constants, 1)
	})
}

func timePart(name, doc string, part func(time.Time) int) Function {
	return prepared(name+"(time: time) -> integer", doc, func([]*value.Value) (Call, error) {
		zones := newZones()
		return func(_ *event.Context, args []value.Value) (value.Value, error) {
			t, err := zones.timeOf(args[0])
			return integer(part(t)), err
		}, nil
	})
}

func prepareWithTimezone(constants []*value.Value) (Call, error) {
	zones := newZones()
	return func(ctx *event.Context, args []value.Value) (value.Value, error) {
		nanos, err := timestampOf(args[0])
		if err == nil {
			_, err = zones.find(args[1])
		}
		if err != nil {
			return value.Value{}, err
		}
		return recordOf(ctx, []string{"timestamp", "tz"}, nanos, args[1]), nil
	}, zones.prime(constants, 1)
}

func timestampOf(v value.Value) (value.Value, error) {
	if v.IsInteger() {
		return v, nil
	}
	if nanos, _ := v.Get("timestamp"); nanos.IsInteger() {
		return nanos, nil
	}
	return v, errors.New("the record has no integer `timestamp`")
}

func (z zones) timeOf(v value.Value) (time.Time, error) {
	nanos, err := timestampOf(v)
	if err != nil {
		return time.Time{}, err
	}
	location := time.UTC
	if zone, found := v.Get("tz"); found {
		if location, err = z.find(zone); err != nil {
			return time.Time{}, err
		}
	}
	if nanos.Kind() == value.KindUint {
		return time.Unix(int64(nanos.Uint()/1e9), int64(nanos.Uint()%1e9)).In(location), nil
	}
	return time.Unix(0, nanos.Int()).In(location), nil
}
