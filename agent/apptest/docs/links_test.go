package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	codeSpan  = regexp.MustCompile("``.*?``|`[^`]*`")
	heading   = regexp.MustCompile(`^#+ (.*)`)
	notInSlug = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestRelativeLinksResolve(t *testing.T) {
	eachPage(t, func(t *testing.T, path string, p page) {
		for _, line := range p.prose {
			for _, found := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
				if strings.Contains(found[1], ":") {
					continue
				}
				file, anchor, _ := strings.Cut(found[1], "#")
				target := path
				if file != "" {
					target = filepath.Join(filepath.Dir(path), file)
				}
				if _, err := os.Stat(target); err != nil {
					t.Errorf("the link %s leads to no file", found[1])
				} else if anchor != "" && !slices.Contains(readPage(t, target).anchors(), anchor) {
					t.Errorf("the link %s leads to no heading", found[1])
				}
			}
		}
	})
}

// anchors names the headings as GitHub does.
func (p page) anchors() (slugs []string) {
	for _, line := range p.prose {
		if title := heading.FindStringSubmatch(line); title != nil {
			slugs = append(slugs, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
		}
	}
	return slugs
}
