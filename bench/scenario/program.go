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
	In, Out int // ports on loopback
	Dir     string
}

// PeerAccessPattern is AccessPattern as Onigmo spells it.
func (setting) PeerAccessPattern() string { return strings.ReplaceAll(AccessPattern, "(?P<", "(?<") }

// Level is the level at which Fluent Bit compresses HTTP bodies, which cannot be set.
func (s setting) Level() int {
	if s.HTTP == "zstd" {
		return 1
	}
	return 6
}

func (s setting) render(name string) (string, error) {
	templates, err := template.ParseFS(configs, "configs/*")
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = templates.ExecuteTemplate(&text, name, s)
	return text.String(), err
}

// Troy returns Temblor's flow between two ports on loopback, for a scenario that needs no files.
func (s Scenario) Troy(in, out int) (string, error) {
	return setting{Scenario: s, In: in, Out: out}.render("relay.troy")
}

// configure writes the program's configuration into s.Dir, and returns its arguments.
func (p Program) configure(s setting) ([]string, error) {
	name, args := s.PeerConfig, []string{"--config"}
	if p == Temblor {
		name, args = "relay.troy", []string{"server", "run", "--no-api", "--state-dir", filepath.Join(s.Dir, "state")}
	}
	text, err := s.render(name)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(s.Dir, name)
	return append(args, path), os.WriteFile(path, []byte(text), 0o600)
}
