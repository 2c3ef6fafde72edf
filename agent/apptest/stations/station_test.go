package stations_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "temblor/agent/apptest"
	"temblor/agent/station/cluster/brokertest"
)

// through is a flow in which the pipeline `job` lies behind the door. Its port `again` leads back to it.
func through(state, script, with string) string {
	return fmt.Sprintf(`define flow main flow
		define connector door from session; create connector door;
		define pipeline job into out, again pipeline
			define script s state %s script %s end; create script s;
			select event from in into s; select event from s into out; select event from s/again into again;
		end; create pipeline job;
		connect /connector/door to /pipeline/job %s;
		connect /pipeline/job/again to /pipeline/job;
		connect /pipeline/job to /connector/door;
	end; deploy flow main;`, state, script, with)
}

const runningSum = "let state = state + event; state"

func TestALoneStationOpensNoPortAndOutlivesAKill(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.fails("", "no temblor is running", "station", "list")
	station := start(t, o.Home)
	o.Write("sums.tremor", "fn add(a, b) with a + b end;")
	o.deploy(through("0", "use sums; let state = sums::add(state, event); state", ""))
	Must(t, os.Remove(o.Path("sums.tremor")))
	id := o.open("main", "1\n2\n")
	Eventually(t, "there are results", func() bool { return strings.Contains(o.must("", "session", "show", id), "2 results") })
	if sockets := internetSockets(t, station.PID()); sockets != nil {
		t.Errorf("the station has the sockets %v", sockets)
	}
	o.fails("", "another temblor", "station")

	station.Kill()
	station = start(t, o.Home)
	o.must("4\n", "session", "send", id)
	o.fails("{\n", "line 1", "session", "send", id)
	o.fails("", id, "undeploy", "main")
	Same(t, o.finish(id), "1\n3\n7\n")
	Contains(t, o.must("", "station", "list"), "main: ", "job")
	o.must("", "undeploy", "main")
	o.fails("", "no such flow", "session", "open", "main")
	if r := station.Stop(); r.Status != 0 || strings.Contains(r.Stderr, "level=ERROR") {
		t.Errorf("it ended with status %d", r.Status)
	}
}

func internetSockets(t *testing.T, pid int) (found []string) {
	var table strings.Builder
	for _, kind := range []string{"tcp", "tcp6", "udp", "udp6"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, kind))
		table.Write(text)
	}
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	Must(t, err)
	for _, file := range files {
		target, _ := os.Readlink(file)
		if inode, ok := strings.CutPrefix(target, "socket:["); ok && strings.Contains(table.String(), " "+strings.TrimSuffix(inode, "]")+" ") {
			found = append(found, target)
		}
	}
	return found
}

func TestAnEndlessCycle(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	start(t, o.Home)
	o.deploy(through("null", `emit event => "again"`, ""))
	id := o.open("main", "1\n2\n")
	o.fails("", "still closing", "session", "close", id, "--timeout", "300ms")
	began := time.Now()
	Contains(t, o.must("", "session", "close", id, "--mode", "instant"), "2 events discarded")
	t.Log("the instant close took", time.Since(began))
}

func TestOrdinarySourcesCrossAPipeOnce(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	sink := NewCollector(t).Listen()
	station := start(t, o.Home)
	o.deploy(strings.Replace(Relay(Listener, Passthrough, sink.Sink()), "to /pipeline/job", `to /pipeline/job with transport = "nats" end`, 1))
	Send(t, station.Dial("source"), Numbered(0, 5000))
	sink.AwaitLines(t, 5000)
	o.must("", "undeploy", "main")
	Same(t, sink.String(), Numbered(0, 5000))
}

func TestLabelsCredentialsAndTLS(t *testing.T) {
	t.Parallel()
	keys := NewHome(t)
	writeCertificate(t, keys)
	url := brokertest.StartNATS(t, 1, fmt.Sprintf("tls { cert_file: %q, key_file: %q }\nauthorization { user: me, password: hunter2 }",
		keys.Path("cert.pem"), keys.Path("key.pem"))).URL()
	settings := func(name, tls, password string) string {
		keys.Write(name, fmt.Sprintf("nats: {url: %q, tls: %s, username: me, password: %s}", url, tls, password))
		return keys.Path(name)
	}
	trusting := fmt.Sprintf("{cafile: %q}", keys.Path("cert.pem"))
	keys.Write("password", "hunter2\n")
	good := settings("good.yaml", trusting, fmt.Sprintf("{file: %q}", keys.Path("password")))
	newOperator(t, "--config", settings("wrong.yaml", trusting, "guess")).fails("", "uthorization", "station", "list")
	newOperator(t, "--config", settings("wary.yaml", "true", "hunter2")).fails("", "certificate", "station", "list")
	newOperator(t, "--config", settings("typo.yaml", "{cafil: x}", "hunter2")).fails("", "cafile", "station", "list")

	o := newOperator(t, "--config", good)
	start(t, NewHome(t), "--config", good, "--label", "role=edge")
	o.deploy(through("0", runningSum, `with transport = "nats", stations = {"role": "core"} end`))
	id := o.open("main", "1\n2\n")
	o.fails("", "2 in ", "session", "close", id, "--timeout", "500ms")
	start(t, NewHome(t), "--config", good, "--label", "role=core")
	Same(t, o.finish(id), "1\n3\n")
}

// writeCertificate saves the certificate that httptest has for loopback.
func writeCertificate(t *testing.T, home *Home) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	Must(t, err)
	home.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	home.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestAServerIsNoStation(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.Serve(through("0", runningSum, ""))
	o.fails("", "not a station", "deploy", "main.troy")
}

func TestAClientOfAnOutsideClusterPrintsWhatTheEntranceRejects(t *testing.T) {
	t.Parallel()
	o := newOperator(t, "--nats", brokertest.StartNATS(t, 1, "").URL())
	o.deploy(through("0", runningSum, "where event.n > 0"))
	Contains(t, o.try(`"no record"`, "session", "send", o.open("main", "")).Stderr, `"no record"`)
}

func TestAStationSaysThatItCannotPause(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	start(t, o.Home)
	o.deploy(Relay(Listener, Passthrough, Stdout))
	o.fails("", "cannot be paused", "pause", "main/source")
	o.fails("", "can be paused", "pause", "main")
}
