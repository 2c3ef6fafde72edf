package clients

import (
	"fmt"
	"syscall"
	"testing"

	"temblor/agent/apptest"
)

func appendingCSV(source, codec, file string) string {
	return apptest.Relay(source, apptest.Passthrough, fmt.Sprintf(
		`file with codec = {"name": "csv", "config": {"header": true%s}}, config = {"path": "out", "mode": "append"%s} end`, codec, file))
}

func TestAppendedCSVHasOneHeader(t *testing.T) {
	t.Parallel()
	const record = `{"b":4,"a":3}`
	for name, c := range map[string]struct{ settings, before, event, added string }{
		"empty":           {"", "", record, "b,a\n4,3\n"},
		"the file's":      {"", "a,b\n1,2\n", record, "3,4\n"},
		"a spreadsheet's": {"", "\ufeff\"a\",\"x\ny\",b\r\n", record, "3,,4\n"},
		"columns":         {`, "columns": ["a", "b"]`, "A,B\n", record, "3,4\n"},
		"arrays":          {"", "1,2\n", "[3,4,5]", "3,4,5\n"},
		"unreadable":      {"", "a;b\n", record, "b,a\n4,3\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := apptest.NewHome(t)
			home.Write("out", c.before)
			p := home.Serve(appendingCSV(stdin, c.settings, ""))
			feed(t, p, c.event+"\n")
			apptest.Eventually(t, "the row", func() bool { return home.Read("out") != c.before })
			p.Stop()
			apptest.Same(t, home.Read("out"), c.before+c.added)
		})
	}
}

func TestAReplacedCSVSinkWritesNoSecondHeader(t *testing.T) {
	t.Parallel()
	const first = "a,b\n1,2\n"
	home := apptest.NewHome(t)
	p := home.Serve(appendingCSV(apptest.Listener, "", ""))
	conn := p.Dial("source")
	apptest.Send(t, conn, `{"a":1,"b":2}`+"\n")
	apptest.Eventually(t, "the first row", func() bool { return home.Read("out") == first })
	home.Write("main.troy", appendingCSV(apptest.Listener, "", `, "chunk_size": 1024`))
	p.Signal(syscall.SIGHUP)
	p.AwaitLog(`msg=reloaded`)
	apptest.Send(t, conn, `{"b":4,"a":3}`+"\n")
	apptest.Eventually(t, "the second row", func() bool { return home.Read("out") != first })
	p.Stop()
	apptest.Same(t, home.Read("out"), first+"3,4\n")
}
