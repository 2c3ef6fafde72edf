package docs

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

// program finds a block that looks like one of the languages, so that none escapes by having no mark.
var program = regexp.MustCompile(`(?m)^(define (flow|connector|pipeline|window|script|operator) [a-z]|deploy flow [a-z]|select .* into [a-z])`)

func TestExamples(t *testing.T) {
	eachPage(t, func(t *testing.T, _ string, p page) {
		home := NewHome(t)
		Must(t, os.CopyFS(home.Path("configs"), os.DirFS(filepath.Join(root, "configs"))))
		for _, b := range p.blocks {
			name := cmp.Or(b.file(), fmt.Sprintf("line%d.%s", b.line, b.language))
			home.Write(name, b.text)
			switch {
			case b.has("fragment"):
			case b.language == "troy" || b.language == "trickle" || b.language == "tremor":
				if r := home.Run("", "check", name); r.Status != 0 {
					t.Errorf("the block at line %d does not pass `temblor check`:\n%s", b.line, r.Stderr)
				}
			case b.language == "console" && b.has("run"):
				replay(t, home, b)
			case b.language == "" && program.MatchString(b.text):
				t.Errorf("the block at line %d must be marked troy, trickle or tremor", b.line)
			}
		}
	})
}

// replay runs a transcript's commands, and compares what they print.
func replay(t *testing.T, home *Home, b block) {
	t.Helper()
	script, want := `temblor() { "$TEMBLOR_TEST_BINARY" "$@"; }`+"\n", ""
	for line := range strings.Lines(b.text) {
		if strings.HasPrefix(line, "$ ") || strings.HasPrefix(line, "> ") {
			script += line[2:]
		} else {
			want += line
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", script)
	shell.Dir, shell.Env, shell.WaitDelay = home.Dir, home.Command(ctx).Env, Patience
	got, err := shell.CombinedOutput() // an example may show a failure, so only its output counts
	if pattern := strings.ReplaceAll(regexp.QuoteMeta(want), `\.\.\.`, `.*`); !regexp.MustCompile(`^` + pattern + `$`).Match(got) {
		t.Errorf("the block at line %d prints (error: %v):\n%s\nand shows:\n%s", b.line, err, got, want)
	}
}

var variable = regexp.MustCompile(`(?:env::get\(|env::is_set\(|"env": )"(\w+)"`)

func TestShippedFlowsPassCheckAndAreListed(t *testing.T) {
	t.Parallel()
	listing, err := os.ReadFile(filepath.Join(root, "configs/README.md"))
	Must(t, err)
	for _, path := range matching(t, "configs/*.troy", "configs/*/*.troy") {
		absolute, err := filepath.Abs(path)
		Must(t, err)
		if r := NewHome(t).Run("", "check", absolute); r.Status != 0 {
			t.Errorf("%s does not pass `temblor check`:\n%s", path, r.Stderr)
		}
		text, err := os.ReadFile(path)
		Must(t, err)
		wanted := []string{"(" + strings.TrimPrefix(path, root+"/configs/") + ")"}
		for _, use := range variable.FindAllSubmatch(text, -1) {
			wanted = append(wanted, "`"+string(use[1])+"`")
		}
		for _, each := range wanted {
			if !strings.Contains(string(listing), each) {
				t.Errorf("configs/README.md lacks %s, for %s", each, path)
			}
		}
	}
}
