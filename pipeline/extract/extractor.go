// Package extract implements the extractors: the `~ name|pattern|` tests that take a string apart.
package extract

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"temblor/codec"
	"temblor/codec/spell"
	"temblor/codec/value"
	"temblor/pipeline/event"
)

// Extractor is one compiled pattern. It keeps scratch, so each worker compiles its own.
type Extractor interface {
	// Extract reports whether v matches. If wanted is true it also returns what was extracted,
	// which comes from ctx.Arena and may borrow from v.
	Extract(ctx *event.Context, v value.Value, wanted bool) (value.Value, bool)
}

// Options say how to compile.
type Options struct {
	Limits codec.Limits
	// Unspecialised keeps to the general engines, for tests to compare with.
	Unspecialised bool
}

type compiler func(pattern string, options Options) (Extractor, error)

// Compile compiles a pattern, given as the text between the bars with `\|` already unescaped.
func Compile(name, pattern string, options Options) (Extractor, error) {
	compile, found := compilers[strings.ToLower(name)]
	if !found {
		return nil, fmt.Errorf("there is no extractor `%s`; %s", name, spell.Hint(name, Names()))
	}
	return compile(pattern, options)
}

// Names returns the name of every extractor, sorted.
func Names() []string { return slices.Sorted(maps.Keys(compilers)) }

var compilers = map[string]compiler{
	"base64":   patternless(func(Options) Extractor { return base64Text{} }),
	"cidr":     compileCIDR,
	"datetime": compileDatetime,
	"dissect":  compileDissect,
	"glob":     compileGlob,
	"grok":     compileGrok,
	"influx":   patternless(newInflux),
	"json":     patternless(func(options Options) Extractor { return jsonText{options.Limits} }),
	"kv":       compileKV,
	"re":       compileRe,
	"rerg":     compileRerg,
}
