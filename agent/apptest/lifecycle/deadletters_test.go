package lifecycle

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	. "temblor/agent/apptest"
)

func awaitLetters(t *testing.T, h *Home, n int) {
	t.Helper()
	Eventually(t, "dead letters", func() bool { return strings.Count(h.Run("", "dead-letters", "list").Stdout, "\n") == n })
}

func TestDeadLettersAreListedShownAndPurged(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	p := h.Serve(Relay(Listener, "select event.n from in into out;", Stdout))
	Send(t, p.Dial("source"), "{\"n\":1}\n\x1b[2Jnot json\n{\"m\":2}\n")
	awaitLetters(t, h, 2)
	Contains(t, h.Run("", "dead-letters", "list").Stdout, "main/source  decode", "main/job  evaluate", "main.troy:7:")
	Contains(t, h.Run("", "dead-letters", "show", "1").Stdout, "line 2", `"\x1b[2Jnot json"`)
	Contains(t, h.Run("", "dead-letters", "show", "--json", "--stage", "evaluate").Stdout, `"replayable":true,"event":"{\"m\":2}"`)
	if bare, missing := h.Run("", "dead-letters", "purge"), h.Run("", "dead-letters", "show", "9"); bare.Status != 2 || missing.Status != 1 {
		t.Errorf("a bare purge: %+v; a missing id: %+v", bare, missing)
	}
	Same(t, h.Run("", "dead-letters", "purge", "--node", "job").Stdout, "erased 1\n")
	p.Stop()
	Same(t, h.Run("", "dead-letters", "purge", "--all").Stdout, "erased 1\n")
	awaitLetters(t, h, 0)
}

func TestReplayAfterAFixRunsThePipelineOnTheOriginalEvent(t *testing.T) {
	t.Parallel()
	query := func(last string) string {
		return `define script s script let event.n = event.n + 1; ` + last + ` end; create script s;
			select event from in into s; select event from s into out;`
	}
	h := NewHome(t)
	p := h.Serve(Relay(Listener, query("event.typo"), Stdout))
	Send(t, p.Dial("source"), Numbered(0, 3000))
	awaitLetters(t, h, 3000)
	// Without a fix they fail anew, and are still there once each.
	Same(t, h.Run("", "dead-letters", "replay").Stdout, "replayed 3000\n")
	awaitLetters(t, h, 3000)

	reload(t, h, p, Relay(Listener, query(`match $tcp_server.peer.host of case "127.0.0.1" => event case _ => drop end`), Stdout), reloaded, 1)
	Same(t, h.Run("", "dead-letters", "replay").Stdout, "replayed 3000\n")
	awaitLetters(t, h, 0)
	Same(t, p.Stop().Stdout, Numbered(1, 3001))
}

func TestReplayDecodesAndEncodesWithTheCorrectedCodecs(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	p := h.Serve(Relay(Listener, Passthrough, strings.Replace(Stdout, "json", "influx", 1)))
	Send(t, p.Dial("source"), "plain text\n[1]\n")
	awaitLetters(t, h, 2)
	reload(t, h, p, Relay(strings.Replace(Listener, "json", "string", 1), Passthrough, Stdout), reloaded, 1)
	h.Run("", "dead-letters", "replay")
	Same(t, p.Stop().Stdout, "\"plain text\"\n[1]\n")
}

func TestReplayDeliversToWhereTheEventWasAddressed(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	var got Text
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); mended.Load() {
			_, _ = got.Write([]byte(r.URL.Path + " " + string(body) + "\n"))
		} else {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer server.Close()
	h := NewHome(t)
	flow := Relay(Listener, `define script s script let $http_client = {"request": {"url": "/to/#{event.n}"}}; event end; create script s;
		select event from in into s; select event from s into out;`, `http_client with config = {"url": "`+server.URL+`"} end`)
	p := h.Serve(flow)
	Send(t, p.Dial("source"), Numbered(7, 8))
	awaitLetters(t, h, 1)
	p.Stop()
	if r := h.Run("", "dead-letters", "replay"); r.Status != 1 {
		t.Errorf("with no agent: %+v", r)
	}

	mended.Store(true)
	h.Serve(flow)
	Same(t, h.Run("", "dead-letters", "replay").Stdout, "replayed 1\n")
	Same(t, got.String(), "/to/7 {\"n\":7}\n")
}

func TestRunEndsOnceItsInputHasPassedThroughAQueue(t *testing.T) {
	t.Parallel()
	h := NewHome(t)
	h.Write("main.troy", Relay(`stdio with codec = "json" end`, Passthrough, "wal",
		`define connector screen from `+Stdout+`; create connector screen;
		define pipeline total pipeline define window w from tumbling with size = 1000000 end;
			select aggr::stats::count() from in[w] into out; end;
		create pipeline total; connect /connector/sink to /pipeline/total; connect /pipeline/total to /connector/screen;`))
	for range 2 {
		Same(t, h.Run(Numbered(0, 50_000), "run", "main.troy").Stdout, "50000\n")
	}
}
