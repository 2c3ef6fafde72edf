// Package docs runs the examples of the README, docs/ and configs/, and follows their links.
//
// The words after a code fence say what is done with its block. Each page has a scratch folder, and
// its blocks are taken in order:
//
//	troy, trickle, tremor   must pass `temblor check`
//	... fragment            is not a whole file, and is left alone
//	... file=NAME           is saved as NAME for later blocks, whatever its language
//	console run             is run by bash. Lines that begin with "$ " or "> " are commands, and the
//	                        others are what they print, in which "..." stands for any text on a line
package docs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

func TestMain(m *testing.M) { Main(m) }

const root = "../../.."

type page struct {
	blocks []block
	// prose is the lines outside the blocks.
	prose []string
}

type block struct {
	line     int
	language string
	words    []string
	text     string
}

func (b block) has(word string) bool { return slices.Contains(b.words, word) }

// file returns the name that the block is saved under, or "".
func (b block) file() string {
	for _, word := range b.words {
		if name, found := strings.CutPrefix(word, "file="); found {
			return name
		}
	}
	return ""
}

func readPage(t *testing.T, path string) (p page) {
	t.Helper()
	text, err := os.ReadFile(path)
	Must(t, err)
	var open *block
	var indent string
	for i, line := range strings.Split(string(text), "\n") {
		before, info, fenced := strings.Cut(line, "```")
		switch fenced = fenced && strings.TrimSpace(before) == ""; {
		case fenced && open == nil:
			language, words, _ := strings.Cut(info, " ")
			open, indent = &block{line: i + 1, language: language, words: strings.Fields(words)}, before
		case fenced:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += strings.TrimPrefix(line, indent) + "\n"
		default:
			p.prose = append(p.prose, line)
		}
	}
	if open != nil {
		t.Fatalf("%s:%d: the block does not end", path, open.line)
	}
	return p
}

func matching(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := filepath.Glob(filepath.Join(root, pattern))
		Must(t, err)
		paths = append(paths, found...)
	}
	if len(paths) == 0 {
		t.Fatalf("nothing matches %v", patterns)
	}
	return paths
}

func eachPage(t *testing.T, test func(t *testing.T, path string, p page)) {
	for _, path := range matching(t, "*.md", "docs/*.md", "configs/*.md") {
		t.Run(strings.TrimPrefix(path, root+"/"), func(t *testing.T) {
			t.Parallel()
			test(t, path, readPage(t, path))
		})
	}
}
