package listeners

import (
	"net"
	"net/http"
	"os/exec"
	"testing"

	. "temblor/agent/apptest"
)

func serveInflux(t *testing.T, settings string) *Process {
	t.Helper()
	return NewHome(t).Serve(printing(`influxdb_server with config = {"url": "127.0.0.1:0"`+settings+`} end`,
		`select [event.measurement, event.timestamp, $influxdb_server] from in into out;`))
}

func TestInfluxWrites(t *testing.T) {
	t.Parallel()
	agent := serveInflux(t, "")
	url := urlOf(agent)
	request(nil, http.MethodGet, url+"/ping", "").is(t, http.StatusNoContent)
	request(nil, http.MethodGet, url+"/health", "").is(t, http.StatusOK, `"status":"pass"`)
	request(nil, http.MethodGet, url+"/ready", "").is(t, http.StatusOK, `{"status":"ready","started":"2`, `Z","up":"`, `s"}`)
	request(nil, http.MethodGet, url+"/write", "").is(t, http.StatusMethodNotAllowed)
	for _, path := range []string{"/elsewhere", "/api/v2", "/api/v2/buckets"} {
		post(url+path, "x v=1").is(t, http.StatusNotFound, `"code":"not found"`)
	}
	post(url+"/query", "q=CREATE+DATABASE+d", "Content-Type", "application/x-www-form-urlencoded").is(t, http.StatusOK)
	post(url+"/write", "").is(t, http.StatusNoContent)

	post(url+"/write?db=d&precision=s", "a v=1 1700000000").is(t, http.StatusNoContent)
	post(url+"/api/v2/write?org=o&bucket=b&precision=ms", gzipped(t, "b v=1 5\n"), "Content-Encoding", "gzip").is(t, http.StatusNoContent)
	post(url+"/write?precision=fortnight", "x v=1 1").is(t, http.StatusBadRequest, `"error":"unknown precision`)
	post(url+"/api/v2/write", "c v=1 1\nbroken\nd v=1 2").is(t, http.StatusBadRequest, `"code":"invalid"`, "partial write", "line 2")
	Same(t, stopCleanly(t, agent).Stdout, `["a",1700000000000000000,{"db":"d"}]
["b",5000000,{"bucket":"b","org":"o"}]
["c",1,{}]
["d",2,{}]
`)
}

const influxUser = `, "auth": {"basic": {"username": "ann", "password": "sesame"}}`

func TestInfluxCredentials(t *testing.T) {
	t.Parallel()
	url := urlOf(serveInflux(t, influxUser))
	post(url+"/write", "m v=1").is(t, http.StatusUnauthorized)
	post(url+"/write?u=ann&p=barley", "m v=1").is(t, http.StatusUnauthorized)
	post(url+"/write?u=ann&p=sesame", "m v=1").is(t, http.StatusNoContent)
	post(url+"/api/v2/write", "m v=1", "Authorization", "Token ann:sesame").is(t, http.StatusNoContent)
	url = urlOf(serveInflux(t, `, "auth": {"bearer": "sesame"}`))
	post(url+"/api/v2/write", "m v=1", "Authorization", "Token barley").is(t, http.StatusUnauthorized)
	post(url+"/api/v2/write", "m v=1", "Authorization", "Token sesame").is(t, http.StatusNoContent)
}

func TestInfluxOwnClient(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("influx"); err != nil {
		t.Skip("influx (influxdb-client) is not installed")
	}
	agent := serveInflux(t, influxUser)
	host, port, err := net.SplitHostPort(agent.Address("source"))
	Must(t, err)
	out, err := exec.CommandContext(t.Context(), "influx", "-host", host, "-port", port, "-username", "ann", "-password", "sesame",
		"-database", "metrics", "-precision", "s", "-execute", "INSERT cpu,host=a idle=0.5 1700000000").CombinedOutput()
	if err != nil || len(out) > 0 {
		t.Errorf("%v: %s", err, out)
	}
	Same(t, stopCleanly(t, agent).Stdout, `["cpu",1700000000000000000,{"db":"metrics"}]`+"\n")
}
