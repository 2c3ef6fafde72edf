package extract

import (
	"slices"

	"temblor/codec/value"
	"temblor/pipeline/event"
	"temblor/pipeline/extract/regex"
)

// re extracts the named groups of the first match.
type re struct {
	pattern *regex.Regex
	groups  []group
}

// group is one named group, in the pattern's order.
type group struct {
	key      value.Key
	as       conversion
	repeated bool // an earlier group has the same name
}

func newRe(pattern string, options Options) (*re, error) {
	compiled, err := regex.Compile(pattern, regex.Options{NamedOnly: true, General: options.Unspecialised})
	if err != nil {
		return nil, err
	}
	x := &re{pattern: compiled}
	for _, name := range compiled.Names()[1:] {
		name, as, err := cutConversion(name)
		if err != nil {
			return nil, err
		}
		repeated := slices.ContainsFunc(x.groups, func(g group) bool { return g.key.Name() == name })
		x.groups = append(x.groups, group{value.NewKey(name), as, repeated})
	}
	return x, nil
}

func compileRe(pattern string, options Options) (Extractor, error) { return newRe(pattern, options) }

func (x *re) Extract(ctx *event.Context, v value.Value, wanted bool) (value.Value, bool) {
	if v.Kind() != value.KindString {
		return value.Value{}, false
	}
	spans := x.pattern.Find(v.Str())
	if spans == nil || !wanted {
		return value.Value{}, spans != nil
	}
	record := ctx.Arena.NewRecord(len(x.groups))
	for i := range x.groups {
		from, to := spans[2*i+2], spans[2*i+3]
		switch g := &x.groups[i]; {
		case from < 0:
		case g.as == asString && !g.repeated && ctx.Arena != nil:
			record.AddOwned(&g.key, v.Slice(from, to))
		default:
			captured, _ := g.as.apply(v.Slice(from, to))
			record.Put(&g.key, captured)
		}
	}
	return record.Value(), true
}

// rerg extracts, for each named group, what it captured in all matches.
type rerg struct{ *re }

func compileRerg(pattern string, options Options) (Extractor, error) {
	x, err := newRe(pattern, options)
	return rerg{x}, err
}

func (x rerg) Extract(ctx *event.Context, v value.Value, wanted bool) (value.Value, bool) {
	if !wanted || v.Kind() != value.KindString {
		return x.re.Extract(ctx, v, false)
	}
	record, matches, found := ctx.Arena.NewRecord(len(x.groups)), x.pattern.All(v.Str()), false
	for spans := matches.Next(); spans != nil; spans = matches.Next() {
		found = true
		for i := range x.groups {
			g, from, to := &x.groups[i], spans[2*i+2], spans[2*i+3]
			if from < 0 {
				continue
			}
			captured, _ := g.as.apply(v.Slice(from, to))
			if list, started := record.Find(&g.key); started {
				list.Array().Append(captured)
			} else {
				record.AddOwned(&g.key, ctx.Arena.ArrayOf(captured))
			}
		}
	}
	return record.Value(), found
}
