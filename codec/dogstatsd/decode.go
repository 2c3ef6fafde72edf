package dogstatsd

import (
	"errors"
	"strconv"
	"strings"

	"temblor/codec"
	"temblor/codec/internal/sections"
	"temblor/codec/internal/wire"
	"temblor/codec/lines"
	"temblor/codec/value"
)

var (
	keyMetric = value.NewKey("metric")
	keyValues = value.NewKey("values")
	keyType   = value.NewKey("type")
	keyEvent  = value.NewKey("event")
	keyTitle  = value.NewKey("title")
	keyText   = value.NewKey("text")
	keyCheck  = value.NewKey("service_check")
	keyName   = value.NewKey("name")
	keyStatus = value.NewKey("status")
)

func decode(frame []byte, in *codec.Input) (value.Value, error) {
	var (
		key   *value.Key
		err   error
		parts = in.Arena.NewRecord(8)
	)
	if raw, isEvent := strings.CutPrefix(value.Borrow(lines.Chomp(frame)), eventPrefix); isEvent {
		key, err = &keyEvent, readEvent(parts, raw, in)
	} else if line := wire.Line(frame, in); line == "" {
		err = codec.ErrNoEvent
	} else if check, isCheck := strings.CutPrefix(line, checkPrefix); isCheck {
		key, err = &keyCheck, readCheck(parts, check)
	} else {
		key, err = &keyMetric, readMetric(parts, line)
	}
	if err != nil {
		return value.Null(), err
	}
	event := in.Arena.NewRecord(1)
	event.AddOwned(key, parts.Value())
	return event.Value(), nil
}

func readMetric(metric *value.Record, line string) error {
	name, text, metricType, rest, err := sections.CutMetric(line)
	if err != nil {
		return err
	}
	values := metric.Arena().NewArray(1)
	if metricType == "s" {
		values.AppendDecoded(setMember(text))
	} else {
		for digits := range strings.SplitSeq(text, ":") {
			v, ok := wire.Float(strings.TrimPrefix(digits, "+"))
			if !ok {
				return wire.Expected("a number", digits)
			}
			values.AppendDecoded(v)
		}
	}
	metric.AddOwned(&keyMetric, value.String(name))
	metric.AddOwned(&keyValues, values.Value())
	metric.AddOwned(&keyType, value.PlainString(metricType))
	return sections.Metric.Read(metric, rest)
}

// setMember is a float only where that is written back as the same text: members are told apart by it.
func setMember(text string) value.Value {
	const exactDigits = 15
	if n, ok := wire.Int(text); ok && n.Digits() != "" && len(text) <= exactDigits {
		return value.Float(n.Float())
	}
	return value.String(text)
}

// readEvent takes raw text, because the lengths count the bytes that were sent, valid or not.
func readEvent(event *value.Record, raw string, in *codec.Input) error {
	lengths, body, _ := strings.Cut(raw, "}:")
	first, second, _ := strings.Cut(lengths, ",")
	titleLength, titleErr := strconv.ParseUint(first, 10, 29)
	textLength, textErr := strconv.ParseUint(second, 10, 29)
	if titleErr != nil || textErr != nil {
		return wire.Expected("`_e{title length,text length}:`", eventPrefix+raw)
	}
	end := int(titleLength + 1 + textLength)
	if end > len(body) || body[titleLength] != '|' || end < len(body) && body[end] != '|' {
		return errors.New("the event's title and text do not have the lengths " + lengths)
	}
	repaired := in.Repaired
	event.AddOwned(&keyTitle, value.String(sections.Unescape(wire.Text(value.View(body[:titleLength]), in), in.Arena)))
	event.AddOwned(&keyText, value.String(sections.Unescape(wire.Text(value.View(body[titleLength+1:end]), in), in.Arena)))
	rest := wire.Text(value.View(body[end:]), in)
	in.Repaired = min(in.Repaired, repaired+1)
	return eventSections.Read(event, rest)
}

func readCheck(check *value.Record, line string) error {
	name, rest, _ := strings.Cut(line, "|")
	digit, rest, _ := strings.Cut(rest, "|")
	if name == "" || len(digit) != 1 || digit[0]-'0' > lastStatus {
		return wire.Expected("`_sc|name|status` with a status from 0 to 3", checkPrefix+line)
	}
	check.AddOwned(&keyName, value.String(name))
	check.AddOwned(&keyStatus, value.IntDigits(digit))
	return checkSections.Read(check, rest)
}
