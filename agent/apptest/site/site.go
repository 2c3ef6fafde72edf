// Package site serves a generated web site on loopback, for tests of the crawler.
package site

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Site has pages that link to each other in cycles. Some are slow, missing, failing or redirected,
// and some link to another host and to other schemes, where nothing may ever arrive.
type Site struct {
	// URL is that of the front page, from which every other can be reached.
	URL string

	origin   string
	pages    map[string]page // by path and query
	trespass atomic.Int64

	mu       sync.Mutex
	requests map[string]int
}

type page struct {
	status   int // 0 hangs up
	body     string
	location string
	slow     bool
}

func path(n int) string { return fmt.Sprintf("/part%d/%d.html", n%7, n) }

// Start serves a site with the given number of ordinary pages until the test ends.
func Start(t testing.TB, pages int, seed uint64) *Site {
	t.Helper()
	s := &Site{pages: map[string]page{}, requests: map[string]int{}}
	other := httptest.NewUnstartedServer(http.NotFoundHandler())
	other.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.trespass.Add(1)
		}
	}
	other.Start()
	t.Cleanup(other.Close)
	server := httptest.NewUnstartedServer(s)
	s.origin = "http://" + server.Listener.Addr().String()
	s.URL = s.origin + "/"
	s.generate(pages, rand.New(rand.NewPCG(seed, 0)), other.Listener.Addr().String())
	server.Start()
	t.Cleanup(server.Close)
	return s
}

func (s *Site) generate(pages int, random *rand.Rand, elsewhere string) {
	long := "/" + strings.Repeat("long", 100)
	s.pages["/"] = page{status: 200, body: fmt.Sprintf(`<a href=%s>first</a> <a href="/moved">.</a> <a href="/away">.</a> <a href="/broken">.</a>
		<a href="/hang-up">.</a> <a href="/search?a=1&amp;b=2">.</a> <a href="%s">.</a> <a href="/%%2e%%2e/%%2e%%2e/escape">.</a> <a href="http://[bad">.</a>
		<!-- <a href="/commented-out"> -->`, path(0), long)}
	s.pages["/moved"] = page{status: 301, location: "arrived"}
	s.pages["/arrived"] = page{status: 200}
	s.pages["/away"] = page{status: 302, location: "http://" + elsewhere + "/"}
	s.pages["/broken"], s.pages["/hang-up"] = page{status: 500, body: "oops"}, page{}
	s.pages["/search?a=1&b=2"], s.pages[long] = page{status: 200, body: "found \xff"}, page{status: 200, body: "long"}
	s.pages["/%2e%2e/%2e%2e/escape"] = page{status: 200, body: "escape"}
	for n := range pages {
		var body strings.Builder
		spellings := []string{`<a href="%s">x</a>`, `<A class="k" HREF='..%s#top'>x</A>`, `<a href="` + s.origin + `%s">x</a>`, "<a\nhref=\"./..%s\">x</a>"}
		for _, to := range []int{3*n + 1, 3*n + 2, 3*n + 3, n, n / 3, random.IntN(pages), random.IntN(pages)} {
			fmt.Fprintf(&body, spellings[random.IntN(len(spellings))], path(to%pages))
		}
		if random.IntN(20) == 0 {
			missing := fmt.Sprint("/missing/", random.IntN(pages/10+1))
			s.pages[missing] = page{status: 404, body: `<a href="/from-an-error-page">x</a>`}
			fmt.Fprintf(&body, `<a href="%s">x</a>`, missing)
		}
		if random.IntN(10) == 0 {
			fmt.Fprintf(&body, `<a href="http://%[1]s/">x</a><a href="//%[1]s/x">x</a><a href="ftp://%[1]s/">x</a><a href="ftp://%[2]s/">x</a><a href="mailto:a">x</a>`,
				elsewhere, strings.TrimPrefix(s.origin, "http://"))
		}
		s.pages[path(n)] = page{status: 200, body: body.String(), slow: random.IntN(100) == 0}
	}
}

// ServeHTTP implements http.Handler.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests[s.origin+r.RequestURI]++
	s.mu.Unlock()
	p, known := s.pages[r.RequestURI]
	switch {
	case !known:
		p.status = http.StatusGone
	case p.status == 0:
		panic(http.ErrAbortHandler)
	case p.slow:
		time.Sleep(100 * time.Millisecond)
	case p.location != "":
		w.Header().Set("Location", p.location)
	}
	w.Header().Set("Content-Type", "text/html")
	w.WriteHeader(p.status)
	_, _ = w.Write([]byte(p.body))
}

// Seed returns the line to send to a session.
func (s *Site) Seed() string { return fmt.Sprintf("%q\n", s.URL) }

// Body returns what is served at a URL.
func (s *Site) Body(url string) string { return s.pages[strings.TrimPrefix(url, s.origin)].body }

// Requests returns how often each URL has been asked for.
func (s *Site) Requests() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.requests)
}

// Report is one of the crawler's results. Its status is 0 if there was no response.
type Report struct {
	URL, Path, Error string
	Status           int
}

// Check fails the test unless lines report every page exactly once, with its status, and nothing
// has come to the other host. It returns the reports.
func (s *Site) Check(t testing.TB, lines string) (reports []Report) {
	t.Helper()
	unreported := maps.Clone(s.pages)
	for line := range strings.Lines(lines) {
		var r Report
		err := json.Unmarshal([]byte(line), &r)
		path := strings.TrimPrefix(r.URL, s.origin)
		p, awaited := unreported[path]
		if err != nil || !awaited || r.Status != p.status || (r.Error != "") != (p.status == 0) || (r.Path != "") != (p.status == http.StatusOK) {
			t.Fatalf("this report is repeated, unasked for or wrong: %s", line)
		}
		delete(unreported, path)
		reports = append(reports, r)
	}
	for path := range unreported {
		t.Fatalf("%d of %d pages are not reported, such as %s", len(unreported), len(s.pages), path)
	}
	if n := s.trespass.Load(); n > 0 {
		t.Fatalf("the crawler made %d connections to a host that it was not given", n)
	}
	return reports
}
