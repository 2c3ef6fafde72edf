package host

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	. "temblor/agent/apptest"
)

const (
	epoch    = 1700000000000000 // in microseconds
	numbered = `use std::integer; select {"n": integer::parse(event.MESSAGE)} from in into out;`
)

// entry returns the nth entry in the export format. Each ten thousand have a boot of their own.
func entry(n int, fields string) string {
	return fmt.Sprintf("__REALTIME_TIMESTAMP=%d\n__MONOTONIC_TIMESTAMP=%d\n_BOOT_ID=%032x\n%s\n", epoch+n, n+1, n/10000+1, fields)
}

func binaryField(name, data string) string {
	return string(binary.LittleEndian.AppendUint64([]byte(name+"\n"), uint64(len(data)))) + data + "\n"
}

// record adds entries to a real journal file in the home's folder `journal`.
func record(t testing.TB, home *Home, file, entries string) {
	t.Helper()
	tool(t, "journalctl", "systemd")
	cmd := exec.Command(tool(t, "/lib/systemd/systemd-journal-remote", "systemd-journal-remote"), "--output="+home.Path("journal/"+file+".journal"), "-")
	Must(t, os.MkdirAll(home.Path("journal"), 0o755))
	cmd.Stdin = strings.NewReader(entries)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func recordNumbers(t testing.TB, home *Home, file string, from, to int) {
	t.Helper()
	var entries strings.Builder
	for n := from; n < to; n++ {
		entries.WriteString(entry(n, fmt.Sprintf("MESSAGE=%d\nPRIORITY=%d\n_SYSTEMD_UNIT=u%d.service\nSIDE=%d\n", n, n%8, n%3, n%2)))
	}
	record(t, home, file, entries.String())
}

func journald(more string) string { return configured("journald", `"directory": "journal"%s`, more) }

// expect runs a flow until it has printed want, and checks that it prints no more.
func expect(t *testing.T, p *Process, want string) Result {
	t.Helper()
	p.Stdout.AwaitLines(t, strings.Count(want, "\n"))
	r := p.Stop()
	Same(t, r.Stdout, want)
	return r
}

func journalctlOf(t *testing.T, p *Process) (pid int) {
	t.Helper()
	Eventually(t, "journalctl to start", func() bool {
		out, _ := exec.Command(tool(t, "pgrep", "procps"), "-P", strconv.Itoa(p.PID())).Output()
		pid, _ = strconv.Atoi(strings.TrimSpace(string(out)))
		return pid != 0
	})
	return pid
}

func TestJournalRecordShape(t *testing.T) {
	t.Parallel()
	home, large := NewHome(t), strings.Repeat("x", 1<<20)
	record(t, home, "a", entry(0, binaryField("MESSAGE", "two\n\nlines=\x00")+binaryField("BLOB", "\xff\x00")+"TAG=a\nTAG=b\nTAG=c\nEMPTY=\n")+
		entry(1, "MESSAGE="+large+"\n")+entry(2, "MESSAGE="+large+large+large+"\n")+entry(3, "MESSAGE=after\n"))
	query := `use std::array; use std::string; use std::type;
		select [event.timestamp, event.MESSAGE, type::is_binary(event.BLOB), event.BLOB, array::sort(event.TAG), event.EMPTY, string::contains($journald.cursor, ";t=")]
			from in where present event.BLOB into out;
		select string::len(event.MESSAGE) from in where absent event.BLOB into out;`
	expect(t, home.Serve(Relay(journald(""), query, Stdout, errorsToo), "--max-event-size=2MiB"),
		`[1700000000000000000,"two\n\nlines=\u0000",true,"/wA=",["a","b","c"],"",true]`+"\n1048576\n"+
			`{"fault":"the event is larger than 2097152 bytes (--max-event-size)"}`+"\n5\n")
}

func TestJournalRestartRepeatsNothing(t *testing.T) {
	t.Parallel()
	home, flow := NewHome(t), Relay(journald(""), numbered, Stdout)
	recordNumbers(t, home, "a", 9000, 11000)
	p := home.Serve(flow)
	p.Stdout.AwaitLines(t, 2000)
	recordNumbers(t, home, "a", 11000, 11005)
	recordNumbers(t, home, "b", 11005, 11010)
	expect(t, p, Numbered(9000, 11010))
	// The rest of one boot, and the start of the next.
	recordNumbers(t, home, "b", 19995, 20005)
	if r := expect(t, home.Serve(flow), Numbered(19995, 20005)); strings.Contains(r.Stderr, "WARN") {
		t.Errorf("a healthy run complained:\n%s", r.Stderr)
	}
}

func TestJournalKillLosesNothingAndEndsJournalctl(t *testing.T) {
	t.Parallel()
	home, collector := NewHome(t), NewCollector(t)
	recordNumbers(t, home, "a", 0, 10)
	expect(t, home.Serve(Relay(journald(""), numbered, Stdout)), Numbered(0, 10))
	recordNumbers(t, home, "a", 10, 3000)
	// One branch delivers, and the other cannot.
	p := home.Serve(Relay(journald(""), numbered, Stdout,
		"define connector down from "+collector.Sink()+"; create connector down; connect /pipeline/job to /connector/down;"))
	p.Stdout.AwaitLines(t, 2990)
	child := journalctlOf(t, p)
	p.Kill()
	Eventually(t, "journalctl to end", func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", child))
		return err != nil || strings.Contains(string(status), "zombie")
	})
	// Nor does a clean stop save what was not delivered.
	p = home.Serve(home.Read("main.troy"), "--grace=100ms")
	expect(t, p, Numbered(10, 3000))
	expect(t, home.Serve(Relay(journald(""), numbered, Stdout)), Numbered(10, 3000))
}

func TestJournalctlIsRestarted(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	p := home.Serve(Relay(journald(""), numbered, Stdout))
	p.AwaitLog("cannot follow the journal")
	recordNumbers(t, home, "a", 0, 5)
	p.Stdout.AwaitLines(t, 5)
	p.AwaitLog("following the journal again")
	Must(t, syscall.Kill(journalctlOf(t, p), syscall.SIGKILL))
	recordNumbers(t, home, "a", 5, 10)
	expect(t, p, Numbered(0, 10))
}

func TestJournalVacuumedCursorSkipsNothingThatIsLeft(t *testing.T) {
	t.Parallel()
	home, flow := NewHome(t), Relay(journald(""), numbered, Stdout)
	recordNumbers(t, home, "a", 0, 5)
	expect(t, home.Serve(flow), Numbered(0, 5))
	Must(t, os.Remove(home.Path("journal/a.journal")))
	recordNumbers(t, home, "b", 20000, 20005)
	Contains(t, expect(t, home.Serve(flow), Numbered(20000, 20005)).Stderr, "no longer has the entry")
}

func TestJournalEndIsFixedAtTheFirstStart(t *testing.T) {
	t.Parallel()
	home, flow := NewHome(t), Relay(journald(`, "start_at": "end", "matches": ["SIDE=1"]`), numbered, Stdout)
	recordNumbers(t, home, "a", 0, 5)
	home.Serve(flow).Kill()
	recordNumbers(t, home, "a", 5, 7)
	expect(t, home.Serve(flow), Numbered(5, 6))
}

func TestJournalFilters(t *testing.T) {
	t.Parallel()
	for filter, want := range map[string][]int{
		`"units": ["u1"], "priority": "err"`:            {1, 10},
		`"priority": 0`:                                 {0, 8},
		`"matches": ["MESSAGE=3", "+", "PRIORITY=7"]`:   {3, 7},
		`"matches": ["MESSAGE=$(x); y", "MESSAGE=11"] `: {11},
	} {
		home, lines := NewHome(t), ""
		recordNumbers(t, home, "a", 0, 12)
		for _, n := range want {
			lines += Numbered(n, n+1)
		}
		expect(t, home.Serve(Relay(configured("journald", `"files": ["journal/*.journal"], %s`, filter), numbered, Stdout)), lines)
	}
}

func TestJournalSavedCursorFormat(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	recordNumbers(t, home, "a", 0, 1)
	p := home.Serve(Relay(journald(""), "select $journald.cursor from in into out;", Stdout))
	cursor := parse[string](t, p.Stdout.AwaitLines(t, 1))[0]
	p.Stop()
	Contains(t, home.Read("state/flows/main/source/cursor"), "temblor journald 1 ", "\n"+cursor+"\n")
}
