// Package statsd is the statsd line `name:value|type|@rate`, as the record {metric, type, value}
// with `action` for a change to a gauge. It also takes DogStatsD's sections. It has no settings.
package statsd

import (
	"math"
	"strings"

	"temblor/codec"
	"temblor/codec/internal/sections"
	"temblor/codec/internal/wire"
	"temblor/codec/lines"
	"temblor/codec/value"
)

// New returns the codec.
func New(settings value.Value, limits codec.Limits) (codec.Codec, error) {
	return wire.Fixed(settings, lines.Traits("statsd"), limits, decode, write)
}

var (
	keyMetric = value.NewKey("metric")
	keyType   = value.NewKey("type")
	keyAction = value.NewKey("action")
	keyValue  = value.NewKey("value")
)

func decode(frame []byte, in *codec.Input) (value.Value, error) {
	if name, n, metricType := cutBare(value.Borrow(frame)); metricType != "" {
		metric := newMetric(in, value.PlainString(name), metricType)
		metric.AddOwned(&keyValue, value.Int(n))
		return metric.Value(), nil
	}
	line := wire.Line(frame, in)
	if line == "" {
		return value.Null(), codec.ErrNoEvent
	}
	name, text, metricType, rest, err := sections.CutMetric(line)
	if err != nil {
		return value.Null(), err
	}
	metric := newMetric(in, value.String(name), metricType)
	digits := strings.TrimPrefix(text, "+")
	switch {
	case metricType == "g" && text[0] == '+':
		metric.AddOwned(&keyAction, value.PlainString("add"))
	case metricType == "g" && text[0] == '-':
		metric.AddOwned(&keyAction, value.PlainString("sub"))
		digits = text[1:]
	}
	v, isNumber := wire.Number(digits)
	if metricType == "s" && (v.Digits() != text || !isNumber) {
		v = value.String(text) // the members 007 and 7 differ
	} else if !isNumber {
		return value.Null(), wire.Expected("a number", text)
	}
	err = sections.Metric.Read(metric, rest)
	metric.AddOwned(&keyValue, v)
	return metric.Value(), err
}

func newMetric(in *codec.Input, name value.Value, metricType string) *value.Record {
	metric := in.Arena.NewRecord(6)
	metric.AddOwned(&keyMetric, name)
	metric.AddOwned(&keyType, value.PlainString(metricType))
	return metric
}

func write(w *wire.Writer, metric value.Value) {
	if !w.Event(metric) {
		return
	}
	metricType, v, sign := sections.Type(w, metric), wire.Member(metric, "value"), ""
	if metricType == "g" {
		sign, v = gaugeSign(w, metric, v)
	}
	writeLine(w, metric, metricType, sign, v)
}

// gaugeSign returns the sign that a gauge's value is written with, and the value without its own.
func gaugeSign(w *wire.Writer, metric, v value.Value) (sign string, magnitude value.Value) {
	negative := math.Signbit(v.Float())
	if negative && v.Kind() == value.KindInt {
		v = value.Uint(-v.Uint())
	} else if negative {
		v = value.Float(-v.Float())
	}
	switch action := w.Optional(metric, "action", value.KindString).Str(); {
	case action == "" && !negative:
		return "", v
	case action == "":
		// A sign always means a change, so a gauge goes below zero by way of zero.
		writeLine(w, metric, "g", "", value.Int(0))
		w.Byte('\n')
	case action != "add" && action != "sub":
		w.Refuse("action", "must be add or sub")
	case negative == (action == "sub"):
		return "+", v
	}
	return "-", v
}

func writeLine(w *wire.Writer, metric value.Value, metricType, sign string, v value.Value) {
	sections.WriteName(w, metric)
	w.String(sign)
	sections.WriteValue(w, metricType, "value", v)
	w.Byte('|')
	w.String(metricType)
	sections.Metric.Write(w, metric)
}
