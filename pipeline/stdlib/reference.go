package stdlib

import (
	"fmt"
	"strings"

	"temblor/codec"
	"temblor/codec/json"
)

const referenceHead = `# Standard library

<!-- Generated: go test ./pipeline/stdlib -update -->

The library is inside the binary. Bring a module in with ` + "`use std::string;`" + ` and call ` + "`string::len(event.name)`" + `.
A parameter with no type takes any value. A wrong type, an integer overflow, or a result larger than
` + "`" + codec.MemorySetting + "`" + ` is an error for that event alone.
`

// A module with more constants than this says in its own text what they are.
const maxListedConstants = 100

// Reference returns the manual of every module, in Markdown.
func Reference() string {
	var page strings.Builder
	page.WriteString(referenceHead)
	for _, path := range Paths() {
		m, _ := Lookup(path)
		fmt.Fprintf(&page, "\n## %s\n\n%s\n", path, m.Doc)
		if len(m.Functions) > 0 {
			page.WriteString("\n| Function | Result |\n|---|---|\n")
		}
		for _, f := range m.Functions {
			fmt.Fprintf(&page, "| `%s` | %s |\n", f.signature, f.Doc)
		}
		if len(m.Constants) > 0 && len(m.Constants) <= maxListedConstants {
			writeConstants(&page, m.Constants)
		}
		if m.Source != "" {
			fmt.Fprintf(&page, "\n```tremor\n%s```\n", m.Source)
		}
	}
	return page.String()
}

func writeConstants(page *strings.Builder, constants []Constant) {
	page.WriteString("\n| Constant | Value |\n|---|---|\n")
	for _, c := range constants {
		if c.Name != strings.ToLower(c.Name) {
			text, _ := json.Append(nil, c.Value, json.Style{}, codec.DefaultLimits()) // constants are small
			fmt.Fprintf(page, "| `%s` | %s |\n", c.Name, strings.TrimSpace("`"+string(text)+"` "+c.Doc))
		}
	}
}
