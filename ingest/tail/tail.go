// Package tail follows files as they grow and are rotated.
//
// The files that have been at one path form a lineage, which is read oldest first. A file is known
// by its device, inode and time of birth, and its content by two checksums: of its first bytes, and
// of those before the offset. Every read checks both, so a truncation is seen even if the file has
// grown again. A scan (scan.go) finds where each file has moved to, or which file is a copy of it,
// and takes on new ones; inotify says when to scan and when to read. Lineages take turns of one read
// each (turn.go). The checkpoint of a lineage moves when all before it has been acknowledged.
package tail

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"temblor/codec/config"
	"temblor/codec/frame"
	"temblor/pipeline/connector"
)

// Config is the connector's settings.
type Config struct {
	Paths          []string      `config:"paths,required" doc:"Globs of the files to follow. ** stands for any number of folders."`
	Exclude        []string      `config:"exclude" doc:"Globs of files to leave out. One without a slash is matched against the file's name."`
	StartAt        string        `config:"start_at" doc:"\"end\" skips what files hold at the very first start. Later files are always read from the beginning."`
	Encoding       string        `config:"encoding" doc:"The encoding of files without a byte-order mark, if it is not UTF-8."`
	RotateWait     time.Duration `config:"rotate_wait" doc:"How long a rotated or deleted file must be quiet before its unterminated last line is sent and it is closed."`
	RescanInterval time.Duration `config:"rescan_interval" doc:"How often to look for changes that the kernel does not announce, as on network file systems."`
	MaxOpenFiles   int           `config:"max_open_files" doc:"The most files kept open, and never more than a quarter of the process's limit. Any number can be followed."`
}

const doc = "Follows files through rotation by renaming or by copying and truncating, also when that happened while the " +
	"agent was down, and reads the older file first. Each line is an event unless a preprocessor says otherwise; an " +
	"unterminated last line waits for its end. Compressed files are skipped. `$tail.path` is the absolute path that " +
	"matched. With the `csv` codec, a file that is taken up in the middle has its header read again.\n\nOffsets advance only when events are delivered, so each line arrives exactly once, or at least once " +
	"after a crash. What is deleted or compressed while it is neither delivered nor open cannot be read."

// TailType returns the `tail` connector.
func TailType() connector.Type {
	defaults := Config{StartAt: "beginning", RotateWait: 5 * time.Second, RescanInterval: 10 * time.Second, MaxOpenFiles: 2048}
	return connector.Define(connector.Type{Name: "tail", Doc: doc, DefaultCodec: "string"}, defaults, build)
}

// Validate implements config.Validator.
func (c *Config) Validate() error {
	switch {
	case len(c.Paths) == 0:
		return config.Invalid("paths", "give at least one path")
	case c.MaxOpenFiles < 1:
		return config.Invalid("max_open_files", "it must be 1 or more")
	case c.RescanInterval < 10*time.Millisecond:
		return config.Invalid("rescan_interval", `it must be "10ms" or more`)
	case c.RotateWait > 24*time.Hour:
		return config.Invalid("rotate_wait", `it must be "24h" or less`)
	}
	if err := config.OneOf("start", c.StartAt, "beginning", "end"); err != nil {
		return config.Under(err, "start_at")
	}
	return config.Under(frame.CheckEncoding(c.Encoding), "encoding")
}

func build(c Config, env *connector.Env) (*connector.Connector, error) {
	s := &source{env: env, wake: make(chan struct{}, 1), patience: 100 * time.Millisecond, settings: settings{
		startAtEnd: c.StartAt == "end", rotateWait: int64(c.RotateWait), rescanInterval: int64(min(c.RescanInterval, 24*time.Hour)),
		maxOpen: min(c.MaxOpenFiles, descriptorShare()),
	}}
	s.host, _ = os.Hostname()
	var err error
	if s.include, err = parsePatterns("paths", c.Paths); err != nil {
		return nil, err
	}
	for i, text := range c.Exclude {
		if text != "" && !strings.Contains(text, "/") {
			c.Exclude[i] = "/**/" + text
		} else if strings.HasPrefix(text, "**/") {
			c.Exclude[i] = "/" + text
		}
	}
	if s.exclude, err = parsePatterns("exclude", c.Exclude); err != nil {
		return nil, err
	}
	return &connector.Connector{Source: s, Resource: s, Acknowledges: true, Lends: true, Live: true, Lines: true, Encoding: c.Encoding}, nil
}

func parsePatterns(key string, texts []string) ([]pattern, error) {
	dir, dirErr := os.Getwd()
	patterns := make([]pattern, len(texts))
	for i, text := range texts {
		var err error
		if text == "" {
			err = &config.Error{Message: "the path is empty"}
		} else if err = dirErr; err == nil || filepath.IsAbs(text) {
			patterns[i], err = parsePattern(text, dir)
		}
		if err != nil {
			return nil, config.Under(err, key, strconv.Itoa(i))
		}
	}
	return patterns, nil
}
