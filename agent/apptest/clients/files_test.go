package clients

import (
	"os/exec"
	"path/filepath"
	"testing"

	"temblor/agent/apptest"
)

func TestFilesSyncsTheFoldersThatItMakes(t *testing.T) {
	t.Parallel()
	if err := exec.CommandContext(t.Context(), "strace", "true").Run(); err != nil {
		t.Skip("only strace can see a sync:", err)
	}
	home := apptest.NewHome(t)
	home.Write("work/other", "")
	// The queue is a source that waits for acknowledgements.
	home.Write("main.troy", apptest.Relay(stdin, script(`let $files = {"path": event}; event`), `wal with config = {} end`,
		`define connector disk from files with codec = "string", config = {"root": "work/new/root"} end; create connector disk;`,
		`define pipeline onward pipeline `+apptest.Passthrough+` end; create pipeline onward;`,
		`connect /connector/sink to /pipeline/onward; connect /pipeline/onward to /connector/disk;`))
	home.Wrapper = []string{"strace", "-f", "-y", "-e", "trace=fsync", "-o", "trace"}
	if result := home.Run(`"a/b/file"`+"\n", "run", "main.troy"); result.Status != 0 {
		t.Fatalf("%+v", result)
	}
	apptest.Same(t, home.Read("work/new/root/a/b/file"), "a/b/file")
	for folder := "/work/new/root/a/b"; folder != "/"; folder = filepath.Dir(folder) {
		apptest.Contains(t, home.Read("trace"), folder+">")
	}
}
