package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "temblor/agent/apptest"
)

// savedFiles returns a home with the files that a page's blocks make.
func savedFiles(t *testing.T, name string) *Home {
	home := NewHome(t)
	for _, b := range readPage(t, filepath.Join(root, "docs", name)).blocks {
		if b.file() != "" {
			home.Write(b.file(), b.text)
		}
	}
	return home
}

func serveFile(home *Home, name string, flags ...string) *Process {
	p := home.Start(append([]string{"server", "run", "--no-api", name}, flags...)...)
	p.AwaitLog("msg=ready")
	return p
}

// pastDeadSink runs a recipe of the page on delivery, until the sink that works has had several budgets of events.
func pastDeadSink(t *testing.T, recipe string) (home *Home, agent *Process, dead *Collector, sent string) {
	const events = 40_000
	home, alive, dead := savedFiles(t, "delivery.md"), NewCollector(t).Listen(), NewCollector(t)
	home.Env = []string{"LOGS=" + home.Path("app.log"), "MAIN=" + alive.Address, "SPARE=" + dead.Address}
	var lines strings.Builder
	for n := range events {
		fmt.Fprintf(&lines, "%0200d\n", n)
	}
	home.Write("app.log", lines.String())
	agent = serveFile(home, recipe, "--memory-budget=2MiB", "--grace=200ms")
	alive.AwaitLines(t, events)
	Same(t, alive.String(), lines.String())
	return home, agent, dead, lines.String()
}

func TestAQueueKeepsADeadSinksEventsAndStallsNothing(t *testing.T) {
	t.Parallel()
	_, _, dead, sent := pastDeadSink(t, "queued.troy")
	dead.Listen().AwaitLines(t, strings.Count(sent, "\n"))
	Same(t, dead.String(), sent)
}

func TestSheddingForADeadSinkStallsNothingAndEnds(t *testing.T) {
	t.Parallel()
	home, agent, dead, sent := pastDeadSink(t, "shedding.troy")
	dead.Listen()
	log, err := os.OpenFile(home.Path("app.log"), os.O_WRONLY|os.O_APPEND, 0)
	Must(t, err)
	defer log.Close()
	Eventually(t, "events to pass again", func() bool {
		Send(t, log, "later\n")
		return strings.Contains(dead.String(), "later")
	})
	if len(dead.String()) >= len(sent) {
		t.Error("nothing was shed")
	}
	agent.Stop()
	Same(t, home.Run("", "dead-letters", "list", "--json").Stdout, "")
}

func TestTheTutorialsFlowFollowsAndReloads(t *testing.T) {
	t.Parallel()
	home := savedFiles(t, "tutorial.md")
	agent := serveFile(home, "shop.troy")
	Eventually(t, "the first order", func() bool { return home.Read("large.jsonl") != "" })
	agent.Signal(syscall.SIGHUP)
	agent.AwaitLog("msg=reloaded")
	Contains(t, agent.Stop().Stdout, `{"shop":"leeds","orders":3,"pence":13450}`)
	// A second run repeats nothing.
	large := home.Read("large.jsonl")
	Same(t, serveFile(home, "shop.troy").Stop().Stdout, "")
	Same(t, home.Read("large.jsonl"), large)
}
