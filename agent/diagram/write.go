package diagram

import (
	"fmt"
	"strings"
	"unicode"
)

// DOT returns the diagram in Graphviz's language.
func (d *Diagram) DOT() string {
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`)
	quoted := func(lines []string) string { return `"` + escaper.Replace(strings.Join(lines, "\n")) + `"` }
	styles := [...]string{
		connectorForm: `shape=box, style="rounded,filled", fillcolor="#dbeafe"`,
		portForm:      `shape=ellipse`,
		stepForm:      `shape=box`,
	}
	var text strings.Builder
	text.WriteString("digraph {\n  rankdir=LR\n  fontname=Helvetica\n  node [fontname=Helvetica]\n  edge [fontname=Helvetica]\n")
	d.top.write(&text, "  ", "}",
		func(b *box) string {
			return fmt.Sprintf("subgraph cluster_%s { label=%s; color=grey", b.id, quoted(b.label))
		},
		func(s shape) string { return fmt.Sprintf("%s [label=%s, %s]", s.id, quoted(s.label), styles[s.form]) })
	for _, a := range d.arrows {
		style := ""
		if a.failures {
			style = ", style=dashed, color=red"
		}
		fmt.Fprintf(&text, "  %s -> %s [label=%s%s]\n", a.from, a.to, quoted(a.label), style)
	}
	return text.String() + "}\n"
}

// Mermaid returns the diagram as a Mermaid flowchart.
func (d *Diagram) Mermaid() string {
	brackets := [...]string{connectorForm: "%s(%s)", portForm: "%s([%s])", stepForm: "%s[%s]"}
	var text strings.Builder
	text.WriteString("flowchart LR\n")
	d.top.write(&text, "  ", "end",
		func(b *box) string { return fmt.Sprintf("subgraph %s [%s]", b.id, mermaidLabel(b.label)) },
		func(s shape) string { return fmt.Sprintf(brackets[s.form], s.id, mermaidLabel(s.label)) })
	for _, a := range d.arrows {
		line := "-->"
		if a.failures {
			line = "-.->"
		}
		if len(a.label) > 0 {
			line += "|" + mermaidLabel(a.label) + "|"
		}
		fmt.Fprintf(&text, "  %s %s %s\n", a.from, line, a.to)
	}
	return text.String()
}

// mermaidLabel writes as an entity whatever Mermaid, its Markdown or HTML could take for syntax.
func mermaidLabel(lines []string) string {
	var text strings.Builder
	for _, r := range strings.Join(lines, "\n") {
		switch {
		case r == '\n':
			text.WriteString("<br>")
		case unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,()=/", r):
			text.WriteRune(r)
		default:
			fmt.Fprintf(&text, "#%d;", r)
		}
	}
	if text.Len() == 0 {
		return `" "`
	}
	return `"` + text.String() + `"`
}

func (b *box) write(text *strings.Builder, indent, closing string, opening func(*box) string, describe func(shape) string) {
	for _, s := range b.shapes {
		fmt.Fprintln(text, indent+describe(s))
	}
	for _, inner := range b.boxes {
		fmt.Fprintln(text, indent+opening(inner))
		inner.write(text, indent+"  ", closing, opening, describe)
		fmt.Fprintln(text, indent+closing)
	}
}
