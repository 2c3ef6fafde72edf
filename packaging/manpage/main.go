// Command manpage prints temblor(1). It walks the command tree through the help of the binary that
// it is given, so that the binary carries no code for it.
package main

import (
	_ "embed"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// closing is the sections that no command's help has.
//
//go:embed closing.roff
var closing string

// A help text is a description and then sections, each under a title such as "Flags:".
var (
	title = regexp.MustCompile(`(?m)^[A-Z][A-Za-z ]*:$`)
	gap   = regexp.MustCompile(` {2,}`)
)

type manual struct {
	strings.Builder
	help func(path []string) string
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manpage BINARY")
	}
	fmt.Print(render(func(path []string) string {
		text, err := exec.Command(os.Args[1], slices.Concat(path, []string{"--help"})...).Output()
		if err != nil {
			log.Fatalf("asking for the help of %q: %v", path, err)
		}
		return string(text)
	}))
}

func render(help func(path []string) string) string {
	m := &manual{help: help}
	m.WriteString(".TH TEMBLOR 1 \"\" Temblor \"User Commands\"\n.ad l\n.nh\n.SH NAME\ntemblor \\- ship logs and metrics\n.SH DESCRIPTION\n")
	m.command(nil)
	return m.String() + closing
}

// command writes the command at path, and those below it.
func (m *manual) command(path []string) {
	text := m.help(path)
	usage := strings.Index(text, "Usage:\n")
	titles, bodies := title.FindAllString(text[usage:], -1), title.Split(text[usage:], -1)[1:]
	var children []string
	for i, name := range titles {
		if strings.HasSuffix(strings.ToLower(name), "commands:") {
			for _, line := range indented(bodies[i]) {
				children = append(children, strings.Fields(line)[0])
			}
		}
	}
	if len(path) > 0 {
		m.line(".SS ", "temblor "+strings.Join(path, " "))
	}
	for line := range strings.Lines(strings.TrimSpace(text[:usage])) {
		m.line(".PP\n", strings.TrimRight(line, "\n"))
	}
	for i, name := range titles {
		switch {
		case name == "Flags:":
			m.flags(indented(bodies[i]))
		case name == "Examples:", name == "Usage:" && len(children) == 0:
			m.WriteString(".PP\n.RS\n")
			for _, line := range indented(bodies[i]) {
				m.line(".br\n.B ", line)
			}
			m.WriteString(".RE\n")
		}
	}
	if len(path) == 0 {
		m.WriteString(".SH COMMANDS\n")
	}
	for _, child := range children {
		if child != "help" {
			m.command(slices.Concat(path, []string{child}))
		}
	}
}

func (m *manual) flags(lines []string) {
	for _, line := range lines {
		switch parts := gap.Split(line, 2); {
		case parts[0] == "-h, --help":
		case len(parts) == 2:
			m.line(".TP\n.B ", parts[0])
			m.line("", parts[1])
		default:
			m.line("", line)
		}
	}
}

// line writes a request and then text, in which nothing means anything to roff.
func (m *manual) line(request, text string) {
	escape := strings.NewReplacer(`\`, `\e`, `-`, `\-`, `"`, `\(dq`, "`", `\(ga`, `'`, `\(aq`, `~`, `\(ti`)
	if text != "" {
		fmt.Fprintf(m, "%s\\&%s\n", request, escape.Replace(text))
	}
}

// indented returns a section's entries.
func indented(body string) (lines []string) {
	for line := range strings.Lines(body) {
		if entry := strings.TrimSpace(line); strings.HasPrefix(line, " ") && entry != "" {
			lines = append(lines, entry)
		}
	}
	return lines
}
