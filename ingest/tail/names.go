package tail

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// anyFolders is the part of a pattern that stands for any number of folders.
const anyFolders = "**"

// pattern is a glob for absolute paths, cut at its slashes.
type pattern []string

// parsePattern reads a glob, which is relative to dir unless it starts with a slash.
func parsePattern(text, dir string) (pattern, error) {
	if !filepath.IsAbs(text) {
		text = filepath.Join(strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(dir), text)
	}
	p := pattern(components(filepath.Clean(text)))
	for _, part := range p {
		if _, err := filepath.Match(part, ""); err != nil {
			return nil, fmt.Errorf("`%s` is not a valid glob", part)
		}
	}
	if p[len(p)-1] == anyFolders {
		p = append(p, "*")
	}
	return slices.CompactFunc(p, func(a, b string) bool { return a == anyFolders && b == anyFolders }), nil
}

func components(path string) []string { return strings.Split(strings.TrimPrefix(path, "/"), "/") }

func (p pattern) matches(parts []string) bool {
	for ; len(p) > 0 && len(parts) > 0; p, parts = p[1:], parts[1:] {
		if p[0] == anyFolders {
			return p[1:].matches(parts) || p.matches(parts[1:])
		}
		if matched, _ := filepath.Match(p[0], parts[0]); !matched {
			return false
		}
	}
	return len(p) == 0 && len(parts) == 0
}

// selection is the paths that the user asked for.
type selection struct{ include, exclude []pattern }

func (s selection) wants(path string) bool {
	return matchesAny(s.include, path) && !matchesAny(s.exclude, path)
}

func matchesAny(patterns []pattern, path string) bool {
	if len(patterns) == 0 {
		return false
	}
	parts := components(path)
	return slices.ContainsFunc(patterns, func(p pattern) bool { return p.matches(parts) })
}

// stem returns what all the rotated names of a file begin with.
func stem(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }

// isStamp reports whether text is a number or a date after a separator, such as ".1" or "-2026-01-02".
func isStamp(text string) bool {
	return len(text) > 1 && strings.ContainsAny(text[:1], "._-") && isDigit(rune(text[1])) && strings.Trim(text, "0123456789._-:TZ") == ""
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

// isNumbered reports whether name is original with a stamp after it, as in app.log.1.
func isNumbered(name, original string) bool {
	rest, found := strings.CutPrefix(name, original)
	return found && isStamp(rest)
}

// isKin reports whether rotation might make name of original: app.log.1, app.log.old or app-1.log.
func isKin(name, original string) bool {
	rest, found := strings.CutPrefix(name, stem(original))
	if !found || name == original {
		return false
	}
	stamp, found := strings.CutSuffix(rest, filepath.Ext(original))
	return found && isStamp(stamp) || strings.HasPrefix(name, original) && strings.ContainsAny(name[len(original):][:1], "._-~")
}

// isKinPath is isKin for two paths, which must be in one folder.
func isKinPath(path, original string) bool {
	dir, name := filepath.Split(path)
	originalDir, originalName := filepath.Split(original)
	return dir == originalDir && isKin(name, originalName)
}

// sameShape reports whether two names differ only in their numbers.
func sameShape(a, b string) bool {
	return slices.Equal(strings.FieldsFunc(a, isDigit), strings.FieldsFunc(b, isDigit))
}

func isArchive(path string) bool {
	return slices.Contains([]string{".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip"}, filepath.Ext(path))
}
