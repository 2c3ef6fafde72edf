package journal

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"temblor/codec/config"
	"temblor/codec/value"
)

// Config is the connector's settings.
type Config struct {
	Directory  string   `config:"directory" doc:"A folder of journal files to read, in place of the host's journal."`
	Files      []string `config:"files" doc:"Journal files or globs to read, in place of the host's journal."`
	Units      []string `config:"units" doc:"Only the entries of and about these systemd units."`
	Priority   Priority `config:"priority" doc:"Only the entries of this priority or a graver one: 0 to 7, or emerg, alert, crit, err, warning, notice, info or debug."`
	Matches    []string `config:"matches" doc:"Only the entries that match, as journalctl has it: each is FIELD=VALUE, or + between alternatives."`
	StartAt    string   `config:"start_at" doc:"Where to start when no cursor is saved: beginning or end."`
	Journalctl string   `config:"journalctl" doc:"The program that reads the journal."`
}

// Priority is a syslog level's number, or "" for none.
type Priority string

// Bind implements config.Binder.
func (p *Priority) Bind(v value.Value) error {
	names := []string{"emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"}
	switch {
	case v.Kind() == value.KindString:
		*p = Priority(strconv.Itoa(slices.Index(names, v.Str())))
		return config.OneOf("priority", v.Str(), names...)
	case v.Kind() == value.KindInt && v.Int() >= 0 && v.Int() < int64(len(names)):
		*p = Priority(strconv.FormatInt(v.Int(), 10))
		return nil
	}
	return config.Expected("a priority's name, or a number from 0 to 7", v)
}

// Validate implements config.Validator.
func (c *Config) Validate() error {
	if c.Directory != "" && len(c.Files) > 0 {
		return config.Invalid("files", "give `directory` or `files`, not both")
	}
	if slices.Contains(c.Units, "") {
		return config.Invalid("units", "a name is empty")
	}
	for i, match := range c.Matches {
		between := match == "+" && i > 0 && i < len(c.Matches)-1 && c.Matches[i-1] != "+"
		if name, _, found := strings.Cut(match, "="); !between && (!found || !isFieldName(name)) {
			return config.Under(errors.New("write FIELD=VALUE, with the field in capitals, or + between two matches"), "matches", strconv.Itoa(i))
		}
	}
	return config.Under(config.OneOf("starting point", c.StartAt, "beginning", "end"), "start_at")
}

func isFieldName(name string) bool {
	return name != "" && !strings.HasPrefix(name, "__") && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}

// journalArguments have journalctl export the right journal.
func (c *Config) journalArguments() []string {
	// From systemd 250, only --merge keeps --follow from skipping all but the latest boot.
	args := []string{"--output=export", "--all", "--no-pager", "--merge"}
	if c.Directory != "" {
		args = append(args, "--directory="+c.Directory)
	}
	for _, file := range c.Files {
		args = append(args, "--file="+file)
	}
	return args
}

// filterArguments go last.
func (c *Config) filterArguments() (args []string) {
	for _, unit := range c.Units {
		args = append(args, "--unit="+unit)
	}
	if c.Priority != "" {
		args = append(args, "--priority="+string(c.Priority))
	}
	return append(args, c.Matches...)
}
