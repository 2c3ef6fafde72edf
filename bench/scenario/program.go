package scenario

import (
	"os"
	"path/filepath"
	"strings"
	"text/template"
)

// Program is an agent that can be measured.
type Program string

// The programs.
const (
	Temblor   Program = "Temblor"
	FluentBit Program = "Fluent Bit"
	Telegraf  Program = "Telegraf"
)

// setting is what the configuration templates can refer to.
type setting struct {
	Scenario
	In, Out   int // ports on loopback
	File, Dir string
}

// PeerAccessPattern is AccessPattern as Onigmo spells it.
func (setting) PeerAccessPattern() string { return strings.ReplaceAll(AccessPattern, "(?P<", "(?<") }

// configure writes the program's configuration into s.Dir, and returns its arguments.
func (p Program) configure(s setting) ([]string, error) {
	name, args := s.PeerConfig, []string{"--config"}
	if p == Temblor {
		name, args = "relay.troy", []string{"server", "run", "--no-api", "--state-dir", filepath.Join(s.Dir, "state")}
	}
	templates, err := template.ParseFS(configs, "configs/*")
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	if err := templates.ExecuteTemplate(&text, name, s); err != nil {
		return nil, err
	}
	path := filepath.Join(s.Dir, name)
	return append(args, path), os.WriteFile(path, []byte(text.String()), 0o600)
}
