package dogstatsd

import (
	"errors"
	"math"

	"temblor/codec/internal/sections"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

func write(w *wire.Writer, v value.Value) {
	if metric := wire.Member(v, "metric"); metric.Record() != nil {
		writeMetric(w, metric)
	} else if event := wire.Member(v, "event"); event.Record() != nil {
		writeEvent(w, event)
	} else if check := wire.Member(v, "service_check"); check.Record() != nil {
		writeCheck(w, check)
	} else {
		w.Fail(errors.New("the event must hold a record under `metric`, `event` or `service_check`"))
	}
}

func writeMetric(w *wire.Writer, metric value.Value) {
	sections.WriteName(w, metric)
	metricType, values := sections.Type(w, metric), wire.Items(w.Required(metric, "values", value.KindArray))
	if len(values) == 0 || len(values) > 1 && metricType == "s" {
		w.Refuse("values", "must hold a value, and for a set only one")
	}
	for i := 0; i < len(values) && w.OK(); i++ {
		if i > 0 {
			w.Byte(':')
		}
		v := values[i]
		if f := v.Float(); v.Kind() == value.KindFloat && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
			v = value.Int(int64(f))
		}
		sections.WriteValue(w, metricType, "values", v)
	}
	w.Byte('|')
	w.String(metricType)
	sections.Metric.Write(w, metric)
}

func writeEvent(w *wire.Writer, event value.Value) {
	title, text := w.Name(event, "title"), w.Required(event, "text", value.KindString).Str()
	w.String(eventPrefix)
	w.Int(int64(sections.EscapedLen(title)))
	w.Byte(',')
	w.Int(int64(sections.EscapedLen(text)))
	w.String("}:")
	sections.WriteEscaped(w, title)
	w.Byte('|')
	sections.WriteEscaped(w, text)
	eventSections.Write(w, event)
}

func writeCheck(w *wire.Writer, check value.Value) {
	w.String(checkPrefix)
	sections.WriteWord(w, w.Name(check, "name"))
	w.Byte('|')
	status := w.Required(check, "status", value.KindInt).Int()
	if status < 0 || status > lastStatus {
		w.Refuse("status", "must be from 0 to 3")
	}
	w.Int(status)
	checkSections.Write(w, check)
}
