package operate

import (
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "temblor/agent/apptest"
)

const pause, resume = `{"status":"paused"}`, `{"status":"running"}`

func TestTremorsAPI(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Write("token", token+"\n")
	s := serve(t, h, Relay(Listener, Passthrough, Stdout), "--api-token-file", "token")
	const source = `{"alias":"source","status":"running","connectivity":"connected","pipelines":{"out":[{"alias":"job","port":"in"}]}}`
	s.expect(200, `"debug":false`, "GET", "/v1/version", "")
	s.expect(200, "ok", "GET", "/healthz", "")
	s.expect(200, `{"all_running":true,"num_flows":1,"flows":{"running":1}}`, "GET", "/v1/status", "")
	s.expect(200, `[{"alias":"main","status":"running","connectors":["source","sink"]}]`, "GET", "/v1/flows", "")
	s.expect(200, "alias: main\n", "GET", "/v1/flows/main", "", "Accept", "application/yaml")
	s.expect(200, "["+source+",", "GET", "/v1/flows/main/connectors", "")
	s.expect(200, source, "GET", "/v1/flows/main/connectors/source", "")
	s.expect(404, "did you mean `main`", "GET", "/v1/flows/mian", "")
	s.expect(404, `{"code":404,"error":"there is no connector`, "GET", "/v1/flows/main/connectors/job", "")

	auth := []string{"Authorization", "Bearer " + token}
	s.expect(401, "Bearer", "PATCH", "/v1/flows/main", pause)
	s.expect(401, "Bearer", "PATCH", "/v1/flows/main", pause, "Authorization", "Bearer x"+token)
	s.expect(400, "must be `paused`", "PATCH", "/v1/flows/main", `{"status":"stopped"}`, auth...)
	s.expect(400, "cannot be read", "PATCH", "/v1/flows/main", `{`, auth...)
	s.expect(413, "over 1024", "PATCH", "/v1/flows/main", strings.Repeat(" ", 2000), auth...)
	s.expect(404, "no connector", "PATCH", "/v1/flows/main/connectors/none", pause, auth...)
	s.expect(200, `"status":"paused"`, "PATCH", "/v1/flows/main", "status: paused", append(auth, "Content-Type", "application/yaml")...)
	s.expect(200, `{"all_running":false,"num_flows":1,"flows":{"paused":1}}`, "GET", "/v1/status", "")
	s.expect(200, source, "PATCH", "/v1/flows/main/connectors/source", resume, auth...)
	s.expect(200, `"running":1`, "GET", "/v1/status", "")
}

func TestTCPGivesLittleWithoutAToken(t *testing.T) {
	t.Parallel()
	h, down := NewHome(t), NewCollector(t)
	s := serve(t, h, Relay(Listener, Passthrough, down.Sink()))
	Send(t, s.Dial("source"), `{"private":1}`+"\n")
	Eventually(t, "the sink to fail", func() bool { return node(t, h, "sink").Problem != "" })
	s.expect(503, `"failed":1`, "GET", "/v1/status", "")
	s.expect(503, "unhealthy", "GET", "/healthz", "")
	s.expect(200, `"disconnected"`, "GET", "/v1/flows/main/connectors/sink", "")
	run(t, h, 1, words("status"), "UNHEALTHY", "failing", "main/sink: ", "refused")

	for _, path := range words("/v1/status /v1/flows /v1/flows/main/connectors /healthz /metrics") {
		_, answer := s.ask("GET", path, "")
		lacks(t, answer, down.Address, "private")
	}
	s.expect(403, "--api-token-file", "PATCH", "/v1/flows/main", pause, "Authorization", "Bearer ")
	s.expect(403, "--api-token-file", "GET", "/v1/flows/main/pipelines/job/tap", "")
	s.expect(403, "--api-token-file", "GET", "/v1/overview", "")
	s.expect(403, "IP address", "GET", "/metrics", "", "Host", "rebound.example:9898")
	s.expect(200, "version", "GET", "/v1/version", "", "Host", "localhost:9898")

	down.Listen().AwaitLines(t, 1)
	Eventually(t, "health", func() bool { return h.Run("", "status").Status == 0 })
	s.expect(200, "ok", "GET", "/healthz", "")
}

func TestTheTokenComesFromSystemdAndIsChecked(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Write("credentials/api-token", token)
	h.Write("short", "abc")
	h.Env = []string{"CREDENTIALS_DIRECTORY=" + h.Path("credentials")}
	s := serve(t, h, Relay(Listener, Passthrough, Stdout))
	s.expect(200, `"healthy":true`, "GET", "/v1/overview", "", "Authorization", "Bearer "+token, "Host", "proxy.example")
	s.Stop()
	run(t, h, 1, words("server run main.troy -a 127.0.0.1:0 --api-token-file short"), "at least 16")
	run(t, h, 1, words("server run main.troy -a 127.0.0.1:0 --api-token-file missing"), "cannot read the API's token")
}

func TestATakenPort(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:9898")
	if err != nil {
		t.Skip("the default port is another's:", err)
	}
	defer taken.Close()
	h := NewHome(t)
	h.Write("main.troy", Relay(Listener, Passthrough, Stdout))
	run(t, h, 1, words("server run main.troy --api-host 127.0.0.1:9898"), "--api-host", "in use")
	h.Start("server", "run", "main.troy").AwaitLog(`(?s)WARN msg="running without the API.*msg=ready`)
	run(t, h, 0, words("status"), "healthy")
}

func TestASlowClientIsDropped(t *testing.T) {
	t.Parallel()
	s := serve(t, NewHome(t), Relay(Listener, Passthrough, Stdout))
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	Must(t, err)
	defer conn.Close()
	Send(t, conn, "GET /healthz HTTP/1.1\r\n")
	s.expect(200, "ok", "GET", "/healthz", "")
	Must(t, conn.SetReadDeadline(time.Now().Add(Patience)))
	_, err = io.ReadAll(conn)
	Must(t, err)
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	s := serve(t, h, oddlyNamed(Relay(Listener, evens, Stdout)))
	Send(t, s.Dial("source"), "oops\n{}\n"+Numbered(0, 10))
	Eventually(t, "delivery", func() bool { return node(t, h, "sink").EventsOut == 5 && node(t, h, "job").EventsIn == 11 })
	Eventually(t, "dead letters", func() bool {
		_, text := s.ask("GET", "/metrics", "")
		return strings.Contains(text, "\ntemblor_dead_letters 2\n")
	})
	_, text := s.ask("GET", "/metrics", "")
	const flow = `{flow="a\"b\\c` + "\x1b" + `[31m<&|]/é",`
	Contains(t, text,
		"temblor_events_in_total"+flow+`node="source",type="tcp_server"} 11`,
		"temblor_received_bytes_total"+flow+`node="source",type="tcp_server"} 88`,
		"temblor_sent_bytes_total"+flow+`node="sink",type="stdio"} 40`,
		"temblor_events_filtered_total"+flow+`node="job",type="pipeline"} 5`,
		`node="source",type="tcp_server",stage="decode"} 1`, `node="job",type="pipeline",stage="evaluate"} 1`,
		"temblor_memory_budget_bytes 67108864", "temblor_healthy 1", "temblor_build_info{version=")
	lacks(t, text, "process_resident_memory_bytes 0")

	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool, from Debian's prometheus, is not installed")
	}
	check := exec.Command("promtool", "check", "metrics")
	check.Stdin = strings.NewReader(text + "\n")
	if out, err := check.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}

func TestTheControlSocket(t *testing.T) {
	t.Parallel()
	h, flow := NewHome(t), Relay(Listener, Passthrough, Stdout)
	state := h.Path(strings.Repeat("long/", 30))
	h.Env = []string{"TEMBLOR_STATE_DIR=" + state}
	run(t, h, 1, words("status"), "no temblor is running", "--state-dir")
	h.Serve(flow).Kill()
	run(t, h, 1, words("status"), "no temblor is running")

	p := h.Serve(flow)
	info, err := os.Stat(state + "/control.sock")
	Must(t, err)
	if info.Mode() != os.ModeSocket|0o600 {
		t.Errorf("the socket's mode is %v", info.Mode())
	}
	run(t, h, 1, words("server run -n main.troy"), "another temblor")
	run(t, h, 0, words("status"), "healthy", "main/source")
	p.Stop()
	if _, err := os.Lstat(state + "/control.sock"); err == nil {
		t.Error("the socket outlives the agent")
	}
}

func TestAgentsShareARuntimeFolder(t *testing.T) {
	t.Parallel()
	runtime := NewHome(t).Dir
	first, second := NewHome(t), NewHome(t)
	first.Env, second.Env = []string{"RUNTIME_DIRECTORY=" + runtime}, []string{"RUNTIME_DIRECTORY=" + runtime}
	first.Serve(Relay(Listener, Passthrough, Stdout))
	second.Serve(oddlyNamed(Relay(Listener, Passthrough, Stdout)))
	run(t, first, 0, words("status"), "main/job")
	run(t, first, 0, words("status --state-dir "+runtime), "main/job")
	lacks(t, run(t, second, 0, words("status"), `\x1b[31m`), "\x1b")
}
