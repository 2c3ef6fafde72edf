package host

import (
	"compress/gzip"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	. "temblor/agent/apptest"
)

func target(t testing.TB, serve http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	return server
}

func page(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func upIs(want float64, server *httptest.Server) func(point) bool {
	return func(p point) bool {
		return p.Measurement == "up" && p.Fields["value"] == want && p.Tags["instance"] == server.Listener.Addr().String()
	}
}

func TestScrapeShapeAndBadLines(t *testing.T) {
	t.Parallel()
	server := target(t, page("# TYPE a counter\na{x=\"q\\\"\\n\",instance=\"own\",none=\"\"} 3 1700000000000\n\nbad{ 1\nb 1e3 -1"))
	p := NewHome(t).Serve(Relay(configured("prometheus_scrape", `"urls": [%q], "job": "j"`, server.URL), Passthrough, Stdout, errorsToo))
	lines, instance := p.Stdout.AwaitLines(t, 6), `"instance":"`+server.Listener.Addr().String()+`"`
	Same(t, strings.Join(lines[:3], "\n"),
		`{"measurement":"a","tags":{"x":"q\"\n",`+instance+`,"exported_instance":"own","job":"j"},"fields":{"value":3.0},"timestamp":1700000000000000000}`+"\n"+
			`{"fault":"column 6 of the sample: expected a label's name"}`+"\n"+
			`{"measurement":"b","tags":{`+instance+`,"job":"j"},"fields":{"value":1000.0},"timestamp":-1000000}`)
	awaitPoint(t, p, "up", upIs(1, server))
}

func TestScrapeKeepsNaNAndInfinities(t *testing.T) {
	t.Parallel()
	server := target(t, page("a NaN\na +Inf\na -Inf\n"))
	p := NewHome(t).Serve(Relay(configured("prometheus_scrape", `"urls": [%q]`, server.URL),
		`select event.fields.value from in where event.measurement == "a" into out;`, `stdio with codec = "msgpack" end`))
	Eventually(t, "three floats", func() bool { return len(p.Stdout.String()) >= 27 })
	Same(t, fmt.Sprintf("%x", p.Stdout.String()), "cb7ff8000000000001"+"cb7ff0000000000000"+"cbfff0000000000000")
}

func TestScrapeOverTLSWithAuthAndGzip(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer s3cret" || r.URL.Path != "/metrics" || r.Header.Get("Accept-Encoding") != "gzip" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		_, _ = io.WriteString(zipped, "a{instance=\"own\"} 1\n")
		_ = zipped.Close()
	}))
	defer server.Close()
	home := NewHome(t)
	home.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	home.Write("token", "stale")
	p := home.Serve(Relay(configured("prometheus_scrape", `"urls": [%q], "interval": "50ms", "honor_labels": true,
		"tls": {"cafile": "ca.pem"}, "auth": {"bearer": {"file": "token"}}`, server.URL), Passthrough, Stdout))
	p.AwaitLog("status 401")
	home.Write("token", "s3cret")
	awaitPoint(t, p, "the sample", func(p point) bool { return p.Tags["instance"] == "own" })

	untrusting := NewHome(t).Serve(Relay(configured("prometheus_scrape", `"urls": [%q]`, server.URL), Passthrough, Stdout))
	untrusting.AwaitLog("certificate")
}

func TestScrapeFailuresCostOnlyTheirTarget(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	healthy, large := target(t, page("a 1\n")), target(t, page(strings.Repeat("partial 1\n", 200)))
	slow := target(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	cut := target(t, func(w http.ResponseWriter, r *http.Request) {
		if !mended.Load() {
			w.Header().Set("Content-Length", "100")
			page("partial 1\n")(w, r)
		}
	})
	p := NewHome(t).Serve(Relay(configured("prometheus_scrape", `"urls": [%q, %q, %q, %q], "interval": "50ms", "timeout": "1s", "max_body_size": "1KiB"`,
		slow.URL, strings.Replace(large.URL, "//", "//me:s3cret@", 1)+"/?key=s3cret", cut.URL, healthy.URL), Passthrough, Stdout))
	for _, server := range []*httptest.Server{slow, large, cut} {
		awaitPoint(t, p, "up to be 0", upIs(0, server))
	}
	mended.Store(true)
	awaitPoint(t, p, "the mended target", upIs(1, cut))
	awaitPoint(t, p, "the healthy target", upIs(1, healthy))
	r := p.Stop()
	Contains(t, r.Stderr, "`timeout`", "`max_body_size`", "scraping again")
	if strings.Contains(r.Stdout, "partial") || strings.Contains(r.Stdout+r.Stderr, "s3cret") {
		t.Errorf("part of a failed scrape, or a secret, got out:\n%s", r.Stderr)
	}
}
