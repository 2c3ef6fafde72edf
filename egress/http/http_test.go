package http

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"temblor/codec/config"
	"temblor/egress/deliver"
	"temblor/egress/deliver/delivertest"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
)

func TestRetryAfter(t *testing.T) {
	now := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "7": 7 * time.Second, "-1": 0, "soon": 0, "86400": longestRetryAfter, strings.Repeat("9", 30): longestRetryAfter,
		"Sat, 02 Jan 2027 03:04:35 GMT": 30 * time.Second, "Fri, 01 Jan 2027 00:00:00 GMT": 0, "Sat, 01 Jan 2028 00:00:00 GMT": longestRetryAfter,
	} {
		if got := retryAfter(header, now); got != want {
			t.Errorf("%q: got %v, want %v", header, got, want)
		}
	}
}

func TestRedirection(t *testing.T) {
	for _, c := range []struct {
		method, from string
		status       int
		to           string
		followed     bool
	}{
		{"POST", "http://a.test/x", 307, "/y", true},
		{"POST", "http://a.test/x", 301, "https://a.test/x", true},
		{"POST", "https://a.test/x", 308, "http://a.test/x", false},
		{"POST", "http://a.test/x", 308, "http://b.test/x", false},
		{"POST", "http://a.test/x", 308, "http://a.test:81/x", false},
		{"POST", "http://a.test/x", 302, "/login", false},
		{"POST", "http://a.test/x", 303, "/login", false},
		{"GET", "http://a.test/x", 302, "/y", true},
	} {
		from, _ := url.Parse(c.from)
		response := &http.Response{StatusCode: c.status, Header: http.Header{"Location": {c.to}}, Request: &http.Request{URL: from}}
		if got := redirection(&Call{Method: c.method, URL: from}, response); (got != nil) != c.followed {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

// perItem is a protocol whose server answers with a letter for each message: taken, later or never.
type perItem struct{}

func (perItem) Build(r *deliver.Request, call *Call) error {
	call.URL = call.URL.JoinPath("bulk")
	for _, m := range r.Messages() {
		call.Body = append(call.Body, m.Payload...)
	}
	return nil
}

func (perItem) Read(r *deliver.Request, reply *Reply) deliver.Result {
	for i, fate := range reply.Content {
		switch fate {
		case 't':
			r.Accept(i, i+1)
		case 'n':
			r.Refuse(i, errors.New("never"))
		}
	}
	return deliver.Failed(errors.New("later"))
}

func TestAProtocolWithAResultForEachItem(t *testing.T) {
	var seen, rejected []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen = append(seen, r.URL.Path+" "+string(body))
		_, _ = io.WriteString(w, map[string]string{"abc": "tln", "b": "t"}[string(body)])
	}))
	rig := delivertest.New(t)
	rig.Rejected = func(payload []byte, _ error) { rejected = append(rejected, string(payload)) }
	u, _ := endpoint.ParseURL(server.URL + "/base")
	sender, err := NewSender(rig.Env, DefaultSettings(), deliver.Endpoints[endpoint.URL]{u}, perItem{})
	if err != nil {
		t.Fatal(err)
	}
	rig.Offer("a", "b", "c")
	rig.Start(t.Context(), &connector.Connector{Sink: sender, Resource: sender})()
	server.Close()
	if !slices.Equal(seen, []string{"/base/bulk abc", "/base/bulk b"}) || !slices.Equal(rejected, []string{"c"}) {
		t.Errorf("the server saw %q, and %q was rejected", seen, rejected)
	}
}

// Whatever URL an event may choose must be one that net/http can write, or it would be retried for ever.
func FuzzEventURL(f *testing.F) {
	for _, seed := range []string{"http://a.test/x y?q=a b", "/p?x=%zz#f", "//a.test", "https://u:p@[::1]:8/", "http://a.test:99999", "http:x"} {
		f.Add(seed)
	}
	base, _ := url.Parse("http://base.test/")
	c := &client{ClientConfig: ClientConfig{URL: make(deliver.Endpoints[endpoint.URL], 1)}}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := c.parseURL(text)
		if err != nil {
			return
		}
		call, a := &Call{Method: "POST", URL: base, Header: http.Header{}}, access{public: http.Header{}}
		if a.aim(call, u); !call.foreign && !sameOrigin(call.URL, base) {
			t.Fatalf("%q leaves the endpoint with its credentials", text)
		}
		var wire strings.Builder
		if err := newRequest(t.Context(), call, &body{}).Write(&wire); err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if line, _, _ := strings.Cut(wire.String(), "\r\n"); strings.Count(line, " ") != 2 {
			t.Fatalf("%q makes the request line %q", text, line)
		}
	})
}

func BenchmarkClient(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer server.Close()
	for _, compression := range []string{"none", "gzip", "zstd"} {
		b.Run(compression, func(b *testing.B) {
			rig := delivertest.New(b)
			rig.Env.NewFormat = func(config.Named) (*connector.Format, error) { return nil, errors.ErrUnsupported }
			rig.Measure(b, rig.Connector(ClientType(), fmt.Sprintf(`{"url": %q, "batch": {}, "compression": %q}`, server.URL, compression)))
		})
	}
}
