package clients

import (
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"temblor/agent/apptest"
)

// mock serves on loopback, and gives answer each request's body.
func mock(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, body string)) (url string) {
	address, listener := listening(t)
	apptest.ServeHTTP(t, listener, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		answer(w, r, string(body))
	})
	return "http://" + address
}

func TestHTTPHoldsEventsThroughFaultsThatAreNotTheirs(t *testing.T) {
	t.Parallel()
	statuses := []int{500, 503, 408, 429, 401, 403, 404, 405, 415, 302, 303, 0}
	var attempts atomic.Int64
	got := new(apptest.Text)
	url := mock(t, func(w http.ResponseWriter, r *http.Request, body string) {
		switch i := int(attempts.Add(1)) - 1; {
		case i >= len(statuses):
			_, _ = fmt.Fprint(got, r.Method, " ", r.URL.Path, " ", body, "\n")
		case statuses[i] == 0:
			panic(http.ErrAbortHandler)
		default:
			w.Header().Set("Location", "/login")
			http.Error(w, "you said "+r.Header.Get("Authorization")+" and "+r.URL.RawQuery, statuses[i])
		}
	})
	p := relay(t, sink("http_client", `"url": "%s/in?key=opensesame", "concurrency": 1, "auth": {"bearer": "swordfish"}`, url))
	feed(t, p, "1\n2\n3\n")
	got.Expect(t, "POST /in 1\nPOST /in 2\nPOST /in 3\n")
	log := p.Stop().Stderr
	if strings.Count(log, "cannot deliver") != 1 || strings.Count(log, "delivering again") != 1 || !strings.Contains(log, "you said") ||
		strings.Contains(log, "swordfish") || strings.Contains(log, "opensesame") {
		t.Errorf("the log should tell of one fault, and of no secret:\n%s", log)
	}
}

func TestHTTPHonoursRetryAfter(t *testing.T) {
	t.Parallel()
	times := make(chan time.Time, 100)
	p := relay(t, sink("http_client", `"url": %q`, mock(t, func(w http.ResponseWriter, _ *http.Request, _ string) {
		times <- time.Now()
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	})))
	feed(t, p, "1\n")
	if first, second := <-times, <-times; second.Sub(first) < time.Second {
		t.Errorf("the second attempt came after %v", second.Sub(first))
	}
}

func TestHTTPRejectsOnlyTheEventAtFault(t *testing.T) {
	t.Parallel()
	got := new(apptest.Text)
	url := mock(t, func(w http.ResponseWriter, _ *http.Request, body string) {
		switch {
		case len(body) > 1024:
			http.Error(w, "1 KiB at most", http.StatusRequestEntityTooLarge)
		case strings.Contains(body, "bad"):
			http.Error(w, "nothing bad, please", http.StatusBadRequest)
		default:
			_, _ = io.WriteString(got, body)
		}
	})
	p := relay(t, sink("http_client", `"url": %q, "concurrency": 1, "batch": {"timeout": "20ms"}`, url), show("err", "event.error"))
	feed(t, p, numbered(0, 4, 300)+numbered(0, 1, 2048)+numbered(4, 8, 300)+"\"bad\"\n"+numbered(8, 10, 300))
	got.Expect(t, numbered(0, 10, 300))
	p.Stdout.Expect(t, `"the server answered 413 Request Entity Too Large: 1 KiB at most"`+"\n"+`"the server answered 400 Bad Request: nothing bad, please"`+"\n")
}

func TestHTTPOutageLevelsOffWithinTheBudget(t *testing.T) {
	t.Parallel()
	const offered, size, budget = 192 << 20, 1024, 16 << 20
	var up atomic.Bool
	var written, received atomic.Int64
	url := mock(t, func(w http.ResponseWriter, _ *http.Request, body string) {
		if up.Load() {
			received.Add(int64(len(body)))
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	p := apptest.NewHome(t).Serve(apptest.Relay(stdin, apptest.Passthrough, sink("http_client", `"url": %q, "batch": {}`, url)), "--memory-budget", fmt.Sprint(budget))
	idle, block := p.PeakMemory(), numbered(0, 256, size)
	go func() {
		for err := error(nil); err == nil && written.Load() < offered; written.Add(int64(len(block))) {
			_, err = p.Stdin.WriteString(block)
		}
	}()
	p.AwaitLog(`cannot deliver.*503`)
	apptest.Eventually(t, "the source to block", func() bool {
		before := written.Load()
		time.Sleep(300 * time.Millisecond)
		return written.Load() == before
	})
	if grown := p.PeakMemory() - idle; written.Load() > budget || grown > 2*budget {
		t.Errorf("the agent took %d bytes, and grew by %d", written.Load(), grown)
	}
	up.Store(true)
	apptest.Eventually(t, "the backlog to drain", func() bool { return received.Load() >= offered })
	if p.Stop(); received.Load() != offered {
		t.Errorf("%d bytes arrived, of %d", received.Load(), offered)
	}
}

func TestHTTPBatchesAreCompressedAndFailOver(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		`"compression": "gzip", "batch": {"max_events": 2, "timeout": "1h"}`:                     "application/x-ndjson \"1\\n2\\n\"\napplication/x-ndjson \"3\\n\"\n",
		`"compression": "zstd", "batch": {"max_events": 2, "timeout": "1h", "json_array": true}`: "application/json \"[1,2]\"\napplication/json \"[3]\"\n",
	} {
		dead, _ := reserve(t)
		address, listener := listening(t)
		got := new(apptest.Text)
		apptest.ServeHTTP(t, tls.NewListener(listener, serverTLS()), func(_ http.ResponseWriter, r *http.Request) {
			var body []byte
			if r.Header.Get("Content-Encoding") == "zstd" {
				decoder, _ := zstd.NewReader(r.Body)
				defer decoder.Close()
				body, _ = io.ReadAll(decoder)
			} else if decoder, err := gzip.NewReader(r.Body); err == nil {
				body, _ = io.ReadAll(decoder)
			}
			_, _ = fmt.Fprintf(got, "%s %q\n", r.Header.Get("Content-Type"), body)
		})
		p := relay(t, sink("http_client", `"url": ["https://%s", "https://%s"], %s, %s`, dead, address, trusting(t), settings))
		feed(t, p, "1\n2\n3\n")
		got.AwaitLines(t, 1)
		p.Stop() // which ends the lingering
		got.Expect(t, want)
	}
}

func TestHTTPMetadataBothWays(t *testing.T) {
	t.Parallel()
	url := mock(t, func(w http.ResponseWriter, r *http.Request, body string) {
		if r.URL.Path == "/empty" {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Answer", "42")
		_, _ = fmt.Fprint(w, r.Method, " ", r.URL.RequestURI(), " ", r.Header["X-Tag"], " ", r.Header.Get("X-Key"), " ", body)
	})
	home := apptest.NewHome(t)
	home.Env = []string{"KEY=hunter2"}
	p := home.Serve(apptest.Relay(stdin, script(`let $http_client = {"request": event.request}; let $correlation = event.id; event.body`),
		fmt.Sprintf(`http_client with config = {"url": %q, "concurrency": 1, "headers": {"X-Key": {"env": "KEY"}}} end`, url),
		show("out", `[event, $correlation, $http_client.response.status, $http_client.request.method,
			present $http_client.response.headers["x-answer"], present $http_client.request.headers["x-key"]]`)))
	feed(t, p, `{"id": [1], "body": "hi", "request": {"method": "PUT", "url": "/a?b=c d", "headers": {"x-tag": ["p", 7], "content-type": "text/plain"}}}
		{"id": 2, "body": "hi", "request": {}}
		{"id": "3", "body": 0, "request": {"url": "/empty"}}`+"\n")
	p.Stdout.Expect(t, `["PUT /a?b=c%20d [p 7] hunter2 hi",[1],200,"PUT",true,false]
["POST / [] hunter2 \"hi\"",2,200,"POST",true,false]
[null,"3",204,"POST",false,false]
`)
}

func TestHTTPKeepsCredentialsFromOtherHosts(t *testing.T) {
	t.Parallel()
	got := new(apptest.Text)
	note := func(host string, r *http.Request, body string) {
		_, _ = fmt.Fprintf(got, "%s %s %s %q %q %s\n", host, r.Method, r.URL.Path, r.Header.Get("Authorization"), r.Header.Get("X-Team"), body)
	}
	other := mock(t, func(w http.ResponseWriter, r *http.Request, body string) {
		if note("other", r, body); r.URL.Path == "/missing" {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	own := mock(t, func(w http.ResponseWriter, r *http.Request, body string) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/here", http.StatusMovedPermanently)
		case "/away":
			http.Redirect(w, r, other, http.StatusTemporaryRedirect)
		default:
			note("own", r, body)
		}
	})
	p := apptest.NewHome(t).Serve(apptest.Relay(stdin, script(`let $http_client = {"request": event}; 1`),
		sink("http_client", `"url": %q, "concurrency": 1, "auth": {"bearer": "t"}, "headers": {"X-Team": "k"}`, own), show("err", "event.error")))
	for _, url := range []string{own + "/moved", own + "/away", other + "/x", other + "/missing", "file:///x"} {
		feed(t, p, fmt.Sprintf(`{"url": %q}`+"\n", url))
	}
	feed(t, p, `{"headers": {"a": "b\r\nInjected: 1"}}`+"\n{}\n")
	got.Expect(t, `own POST /here "Bearer t" "k" 1
other POST /x "" "" 1
other POST /missing "" "" 1
own POST / "Bearer t" "k" 1
`)
	rejections := strings.Join(p.Stdout.AwaitLines(t, 4), "\n")
	for _, want := range []string{"is not followed", "404 Not Found", "request.url", "control characters"} {
		if !strings.Contains(rejections, want) {
			t.Errorf("no %q in:\n%s", want, rejections)
		}
	}
}
