package extract

import (
	"regexp"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

type re struct{ pattern *regexp.Regexp }

func compileRe(pattern string, _ Options) (Extractor, error) {
	compiled, err := regexp.Compile(pattern)
	return re{compiled}, err
}

func (x re) Extract(ctx *event.Context, v value.Value, _ bool) (value.Value, bool) {
	spans := x.pattern.FindStringSubmatchIndex(v.Str())
	if spans == nil || v.Kind() != value.KindString {
		return value.Value{}, false
	}
	record := ctx.Arena.NewRecord(len(spans) / 2)
	for i, name := range x.pattern.SubexpNames() {
		if name != "" && spans[2*i] >= 0 {
			record.Set(name, v.Slice(spans[2*i], spans[2*i+1]))
		}
	}
	return record.Value(), true
}
