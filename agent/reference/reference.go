// Package reference writes docs/connectors.md. It walks each type's configuration struct, and makes
// a row of every key. A setting that many types share is described once, as a shape, and linked.
package reference

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"temblor/agent"
	"temblor/codec/config"
	"temblor/pipeline/connector"
)

const opening = `# Connectors

<!-- Generated from the configuration structs: go test ./agent/reference -update -->

A connector is where events enter or leave a [flow](flows.md). A source feeds its port ` + "`out`" + `, a sink
takes its port ` + "`in`" + `, and what either rejects leaves by ` + "`err`" + `. [Delivery](delivery.md) compares their guarantees.

` + "```troy" + `
define connector upstream from tcp_client
with
  codec = "json",
  postprocessors = ["separate"],
  config = {"url": "logs.example:5170", "tls": true, "timeout": "10s"}
end;
` + "```" + `

A duration is nanoseconds, or text such as ` + "`\"1.5s\"`" + `. A size is bytes, or text such as ` + "`\"8MiB\"`" + `.
An unknown key is an error.
`

// Markdown returns the reference. The error names everything that lacks a description.
func Markdown(types []connector.Type) (string, error) {
	p := &page{shapes: shapes()}
	p.printf("%s\n| Type | Is a | Codec |\n|---|---|---|\n", opening)
	for _, t := range types {
		p.printf("| [`%s`](#%s) | %s | %s |\n", t.Name, t.Name, RoleOf(t.Name), codecRule(t))
	}
	p.printf("\n## Common settings\n\nThese stand in the `with` clause. The tables of each type are the keys of `config`.\n")
	p.table("the common settings", reflect.ValueOf(agent.Settings{}))
	for _, t := range types {
		p.connector(t)
	}
	p.printf("\n## Shared settings\n")
	for _, s := range p.shapes {
		p.printf("\n### %s\n\n%s\n", s.title, s.doc)
		if s.keys.IsValid() {
			p.table(s.title, s.keys)
		}
	}
	return p.text.String(), errors.Join(p.faults...)
}

type page struct {
	text   strings.Builder
	shapes []shape
	faults []error
}

func (p *page) printf(format string, args ...any) { fmt.Fprintf(&p.text, format, args...) }

func (p *page) lacks(what, name string) {
	p.faults = append(p.faults, fmt.Errorf("%s has no %s", name, what))
}

func (p *page) connector(t connector.Type) {
	if t.Doc == "" {
		p.lacks("Doc", t.Name)
	}
	if RoleOf(t.Name) == "" {
		p.lacks("role in RoleOf", t.Name)
	}
	p.printf("\n## %s\n\nA %s. Codec: %s.", t.Name, RoleOf(t.Name), codecRule(t))
	if t.Debug {
		p.printf(" It is meant for tests, so `server run` needs `--debug-connectors`.")
	}
	p.printf("\n\n%s\n", t.Doc)
	p.table(t.Name, t.Defaults)
}

func codecRule(t connector.Type) string {
	switch {
	case t.Structured:
		return "its own"
	case t.DefaultCodec == "":
		return "required"
	default:
		return "`" + t.DefaultCodec + "` unless set"
	}
}

func (p *page) table(owner string, defaults reflect.Value) {
	if rows := p.rows(owner, "", defaults); len(rows) > 0 {
		p.printf("\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n%s", strings.Join(rows, ""))
	}
}

func (p *page) rows(owner, prefix string, defaults reflect.Value) (rows []string) {
	for s, v := range config.Describe(defaults) {
		key, doc := prefix+s.Keys[0], s.Doc
		if doc == "" {
			p.lacks("doc tag", "`"+key+"` of "+owner)
		}
		if len(s.Keys) > 1 {
			doc += " Also spelt `" + strings.Join(s.Keys[1:], "` or `") + "`."
		}
		kind, nested := p.kind(v.Type())
		preset := "required"
		if !s.Required {
			if preset = literal(v); preset != "" {
				preset = "`" + preset + "`"
			}
		}
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s | %s |\n", key, kind, preset, strings.ReplaceAll(prose(doc), "|", `\|`)))
		if nested != nil && nested != v.Type() {
			v = reflect.Zero(nested)
		}
		if nested != nil {
			rows = append(rows, p.rows(owner, key+".", v)...)
		}
	}
	return rows
}

// prose keeps Markdown from reading a doc tag's asterisks as emphasis.
func prose(doc string) string {
	parts := strings.Split(doc, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.ReplaceAll(parts[i], "*", `\*`)
	}
	return strings.Join(parts, "`")
}

// kind names a type as users write it, and returns any struct in it that needs rows of its own.
func (p *page) kind(t reflect.Type) (name string, nested reflect.Type) {
	if i := slices.IndexFunc(p.shapes, func(s shape) bool { return s.of == t }); i >= 0 {
		title := strings.ToLower(p.shapes[i].title)
		return "[" + strings.Replace(title, "tls", "TLS", 1) + "](#" + strings.ReplaceAll(title, " ", "-") + ")", nil
	}
	if name := spelling(t); name != "" {
		return name, nil
	}
	within := func(format string) (string, reflect.Type) {
		name, nested := p.kind(t.Elem())
		return fmt.Sprintf(format, name), nested
	}
	switch {
	case strings.HasPrefix(t.String(), "deliver.Endpoints["):
		return within("%s, or an array")
	case reflect.PointerTo(t).Implements(reflect.TypeFor[config.Binder]()):
		p.lacks("entry in spelling, and reads itself", t.String())
		return "", nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		return within("%s")
	case reflect.Slice:
		return within("array of %s")
	case reflect.Map:
		return within("record of %s")
	case reflect.Struct:
		return "record", t
	case reflect.String, reflect.Bool:
		return t.Kind().String(), nil
	case reflect.Float32, reflect.Float64:
		return "number", nil
	default:
		return "integer", nil
	}
}

// literal writes a default as it would stand in a flow, or "" if there is none.
func literal(v reflect.Value) string {
	if v.IsZero() && v.Kind() != reflect.Bool {
		return ""
	}
	if d, ok := reflect.TypeAssert[time.Duration](v); ok {
		return `"` + strings.Replace(d.String(), "m0s", "m", 1) + `"`
	}
	if s, ok := reflect.TypeAssert[fmt.Stringer](v); ok {
		return fmt.Sprintf("%q", s)
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer:
		return literal(v.Elem())
	case reflect.String:
		return fmt.Sprintf("%q", v)
	case reflect.Slice:
		for _, item := range v.Seq2() {
			parts = append(parts, literal(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case reflect.Struct:
		for s, field := range config.Describe(v) {
			if !field.IsZero() {
				parts = append(parts, fmt.Sprintf("%q: %s", s.Keys[0], literal(field)))
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return fmt.Sprint(v)
	}
}
