package stations_test

import (
	"path/filepath"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

func TestASessionsStateFoldersGoWithIt(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	start(t, o.Home)
	o.deploy(strings.Replace(through("null", `let $kv = {"put": "key"}; event`, ""), "connect /pipeline/job to /connector/door;", `
		define connector store from kv; create connector store;
		define pipeline answers pipeline select event from in into out end; create pipeline answers;
		connect /pipeline/job to /connector/store; connect /connector/store to /pipeline/answers; connect /pipeline/answers to /connector/door;`, 1))
	folders := func() []string {
		found, err := filepath.Glob(o.Path("state/flows/main/*"))
		Must(t, err)
		return found
	}
	for _, ending := range []string{"soft", "hard", "instant", "undeploy"} {
		id := o.open("main", "1\n")
		Eventually(t, "the store to answer", func() bool { return strings.Contains(o.must("", "session", "show", id), "1 results") })
		if len(folders()) != 1 {
			t.Fatal(folders())
		}
		if ending == "undeploy" {
			o.must("", "undeploy", "main", "--force")
		} else {
			o.must("", "session", "close", id, "--mode", ending)
		}
		Eventually(t, "the folder to go: "+ending, func() bool { return folders() == nil })
	}
}
