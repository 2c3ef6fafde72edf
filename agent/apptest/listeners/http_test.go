package listeners

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	. "temblor/agent/apptest"
)

func httpListener(settings string) string {
	return `http_server with config = {"url": "127.0.0.1:0"` + settings + `} end`
}

// answer is what came of a request. If there was no response, the body is the error.
type answer struct {
	status int
	body   string
	header http.Header
}

// request takes the headers as pairs of name and value.
func request(secure *tls.Config, method, url, body string, headers ...string) answer {
	r, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return answer{body: err.Error()}
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	transport := &http.Transport{TLSClientConfig: secure}
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport, Timeout: Patience}).Do(r)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	var text bytes.Buffer
	if _, err := text.ReadFrom(response.Body); err != nil {
		return answer{body: err.Error()}
	}
	return answer{response.StatusCode, text.String(), response.Header}
}

func post(url, body string, headers ...string) answer {
	return request(nil, http.MethodPost, url, body, headers...)
}

func postLater(url, body string) chan answer {
	answered := make(chan answer, 1)
	go func() { answered <- post(url, body) }()
	return answered
}

func (a answer) is(t testing.TB, status int, parts ...string) {
	t.Helper()
	if Contains(t, a.body, parts...); a.status != status {
		t.Errorf("the answer is %d %.300q, want %d", a.status, a.body, status)
	}
}

func urlOf(agent *Process) string { return "http://" + agent.Address("source") }

func gzipped(t testing.TB, text string) string {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	Send(t, w, text)
	Must(t, w.Close())
	return out.String()
}

func TestHTTPAnswersOnlyAfterDelivery(t *testing.T) {
	t.Parallel()
	sink := NewCollector(t)
	agent := NewHome(t).Serve(Relay(httpListener(""), Passthrough, sink.Sink()))
	answered := postLater(urlOf(agent), Numbered(0, 3))
	select {
	case early := <-answered:
		t.Fatalf("answered while the sink was down: %+v", early)
	case <-time.After(500 * time.Millisecond):
	}
	agent.Signal(syscall.SIGTERM) // a request in hand is still answered
	sink.Listen()
	(<-answered).is(t, http.StatusOK)
	sink.AwaitLines(t, 3)
	Same(t, sink.String(), Numbered(0, 3))
}

func TestHTTPUndeliveredGets503(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(Relay(httpListener(""), Passthrough, NewCollector(t).Sink(),
		"define connector seen from "+Stdout+"; create connector seen; connect /pipeline/job to /connector/seen;"), "--grace", "100ms")
	answered := postLater(urlOf(agent), "1")
	agent.Stdout.AwaitLines(t, 1)
	agent.Stop()
	(<-answered).is(t, http.StatusServiceUnavailable, "not delivered")
}

func TestHTTPWithoutAwaitingDelivery(t *testing.T) {
	t.Parallel()
	sink := NewCollector(t)
	agent := NewHome(t).Serve(Relay(httpListener(`, "await_delivery": false`), Passthrough, sink.Sink()))
	post(urlOf(agent), "1").is(t, http.StatusAccepted)
	Same(t, sink.Listen().AwaitLines(t, 1)[0], "1")
}

func TestHTTPBodies(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(printing(httpListener(`, "max_body_size": "64KiB", "mime_mapping": {"text/x-own": "string"}`), Passthrough),
		"--max-decompressed-size", "1MiB")
	url := urlOf(agent)
	encoder, err := zstd.NewWriter(nil)
	Must(t, err)
	post(url, gzipped(t, "1\n2"), "Content-Encoding", "gzip").is(t, http.StatusOK)
	post(url, string(encoder.EncodeAll([]byte("3"), nil)), "Content-Encoding", "zstd").is(t, http.StatusOK)
	post(url, "4", "Content-Type", "Text/Plain; charset=utf-8").is(t, http.StatusOK)
	post(url, "5", "Content-Type", "text/x-own").is(t, http.StatusOK)
	post(url, "").is(t, http.StatusOK)
	post(url, "6\n{\"a\":oops}\n7").is(t, http.StatusBadRequest, "line 2")

	whole := gzipped(t, Numbered(0, 1000))
	post(url, whole[:len(whole)-9], "Content-Encoding", "gzip").is(t, http.StatusBadRequest, "decompressing")
	post(url, gzipped(t, strings.Repeat("8\n", 1<<20)), "Content-Encoding", "gzip").is(t, http.StatusRequestEntityTooLarge, "--max-decompressed-size")
	post(url, "9", "Content-Encoding", "compress").is(t, http.StatusUnsupportedMediaType)
	post(url, strings.Repeat("9\n", 40<<10)).is(t, http.StatusRequestEntityTooLarge, "max_body_size")
	chunked := dial(t, "tcp", agent.Address("source"))
	Send(t, chunked, "POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n14000\r\n"+strings.Repeat("9\n", 40<<10)+"\r\n0\r\n\r\n")
	expect(t, chunked, "HTTP/1.1 413")
	Same(t, stopCleanly(t, agent).Stdout, "1\n2\n3\n\"4\"\n\"5\"\nnull\n6\n7\n")
}

func TestHTTPSlowClientsAreCutOff(t *testing.T) {
	t.Parallel()
	agent := NewHome(t).Serve(printing(httpListener(`, "timeout": "500ms"`), Passthrough))
	inHeaders, inBody := dial(t, "tcp", agent.Address("source")), dial(t, "tcp", agent.Address("source"))
	Send(t, inHeaders, "POST / HTTP/1.1\r\n")
	Send(t, inBody, "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 100\r\n\r\n1\n")
	readAll(t, inHeaders)
	Contains(t, readAll(t, inBody), "408", "`timeout`")
	Same(t, stopCleanly(t, agent).Stdout, "")
}

func TestHTTPManyLargeRequestsStayWithinMemory(t *testing.T) {
	t.Parallel()
	sink := NewCollector(t)
	agent := NewHome(t).Serve(Relay(httpListener(""), `select event from in into out;`, sink.Sink()), "--memory-budget", "8MiB")
	const clients, each = 80, 1000
	url, body := urlOf(agent), padded(0, each)
	var requests sync.WaitGroup
	for range clients {
		requests.Go(func() { post(url, body).is(t, http.StatusOK) })
	}
	time.Sleep(time.Second)
	sink.Listen()
	requests.Wait()
	if peak := agent.PeakMemory(); peak > 64<<20 {
		t.Errorf("the agent took %d MiB", peak>>20)
	}
	if got := len(sink.AwaitLines(t, clients*each)); got != clients*each {
		t.Errorf("%d events arrived", got)
	}
}

func TestHTTPMutualTLSAndAuthentication(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	home.Env = []string{"TOKEN=sesame"}
	client := certify(t, home)
	agent := home.Serve(printing(httpListener(withMutualTLS+`, "auth": {"bearer": {"env": "TOKEN"}}`), `select $http_server from in into out;`))
	url := "https://" + agent.Address("source") + "/path?a=1"
	request(&tls.Config{RootCAs: client.RootCAs}, http.MethodPut, url, "1", "Authorization", "Bearer sesame").is(t, 0)
	request(client, http.MethodPut, url, "1").is(t, http.StatusUnauthorized)
	request(client, http.MethodPut, url, "1", "Authorization", "Bearer barley").is(t, http.StatusUnauthorized)
	request(client, http.MethodPut, url, "1", "Authorization", "Bearer sesame", "X-Two", "a", "X-Two", "b\xff").is(t, http.StatusOK)
	result := stopCleanly(t, agent)
	Contains(t, result.Stdout, `"x-two":["a","b�"]`, `"method":"PUT","protocol":"https","uri":"/path?a=1","version":"HTTP/1.1"},"request_id":1}`)
	if agent.Stdout.Count() != 1 || strings.Contains(result.Stdout+result.Stderr, "sesame") {
		t.Errorf("the output is %+v", result)
	}
}

func TestHTTPFlowMakesTheResponse(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	agent := home.Serve(answering(httpListener(`, "response_timeout": "200ms"`), `define script handle script
		match $http_server.request.uri of
			case "/teapot" => let $http_server.response = {"status": 418, "headers": {"content-type": "text/plain", "x-many": ["a", 2]}}
			case "/replaced" => let $http_server = {"response": {"status": 202}}
			case "/split" => let $http_server.response = {"headers": {"x-bad": "a\r\nb: c"}}
			case "/ignored" => drop
			case _ => null
		end; event end;
		create script handle; select event from in into handle; select event from handle into out;`))
	url := urlOf(agent)
	var requests sync.WaitGroup
	for n := range 50 {
		requests.Go(func() {
			body := fmt.Sprintf(`{"n":%d}`, n)
			post(url, body).is(t, http.StatusCreated, body)
		})
	}
	requests.Wait()
	Same(t, post(url, Numbered(0, 50_000)).body, strings.ReplaceAll(Numbered(0, 50_000), "\n", ""))
	request(nil, http.MethodGet, url, "").is(t, http.StatusOK, "null")
	teapot := post(url+"/teapot", `"short and stout"`)
	Same(t, fmt.Sprintln(teapot.status, teapot.body, teapot.header["X-Many"], teapot.header["Content-Type"]), "418 short and stout [a 2] [text/plain]\n")
	post(url+"/replaced", "[1]").is(t, http.StatusAccepted, "[1]")
	post(url+"/ignored", "1").is(t, http.StatusGatewayTimeout, "response_timeout")
	post(url+"/split", "1").is(t, http.StatusGatewayTimeout)
	awaitFault(t, home, "x-bad")
	post(url, "{oops").is(t, http.StatusBadRequest, "unable to parse")
}
