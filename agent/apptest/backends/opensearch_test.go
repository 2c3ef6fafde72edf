//go:build integration

package backends

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

const opensearchSettings = `
discovery.type: single-node
network.host: %s
http.port: %s
transport.port: 0
path.data: %s
path.logs: %[3]s
cluster.routing.allocation.disk.threshold_enabled: false
`

// startOpenSearch runs conda-forge's build, with a Java that is beside it.
func startOpenSearch(t *testing.T) string {
	program, home := tool(t, "opensearch", "/opt/opensearch/bin", "conda-forge package opensearch"), NewHome(t)
	address, host, port := freeAddress(t)
	home.Write("config/opensearch.yml", fmt.Sprintf(opensearchSettings, host, port, home.Path("data")))
	home.Write("config/log4j2.properties", lines("appender.c.type = Console", "appender.c.name = c", "rootLogger.level = warn", "rootLogger.appenderRef.c.ref = c"))
	home.Write("config/jvm.options", lines("-Xms512m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.io.tmpdir="+home.Dir,
		"21-:-javaagent:agent/opensearch-agent.jar"))
	home.Env = []string{"OPENSEARCH_PATH_CONF=" + home.Path("config"), "OPENSEARCH_TMPDIR=" + home.Dir}
	java := filepath.Join(filepath.Dir(program), "../lib/jvm")
	if _, err := exec.LookPath(java + "/bin/java"); err == nil {
		home.Env = append(home.Env, "OPENSEARCH_JAVA_HOME="+java)
	}
	program, err := filepath.EvalSymlinks(program)
	Must(t, err)
	// It makes folders beside its scripts, so it runs from a copy of those.
	Must(t, os.CopyFS(home.Path("bin"), os.DirFS(filepath.Dir(program))))
	for _, folder := range []string{"agent", "lib", "modules"} {
		Must(t, os.Symlink(filepath.Join(filepath.Dir(program), "..", folder), home.Path(folder)))
	}
	startServer(t, home, home.Path("bin/opensearch")).awaitHealthy("http://" + address + "/_cluster/health?wait_for_status=yellow")
	return "http://" + address
}

// documents returns "id source" for each document of an index.
func documents(t *testing.T, index string) (all []string) {
	t.Helper()
	call(t, "POST", index+"/_refresh", "")
	type found struct {
		Hits struct {
			Hits []struct {
				ID     string          `json:"_id"`
				Source json.RawMessage `json:"_source"`
			}
		}
	}
	for _, hit := range decode[found](t, call(t, "GET", index+"/_search?size=10000", "")).Hits.Hits {
		all = append(all, hit.ID+" "+string(hit.Source))
	}
	return all
}

func TestIntegrationOpenSearch(t *testing.T) {
	t.Parallel()
	url := startOpenSearch(t)

	t.Run("actions", func(t *testing.T) {
		call(t, "PUT", url+"/_ingest/pipeline/mark", `{"processors":[{"set":{"field":"marked","value":true}}]}`)
		call(t, "PUT", url+"/_ingest/pipeline/never", `{"processors":[{"fail":{"message":"not this one"}}]}`)
		var input string
		for _, pair := range [][2]string{
			{`"_id":"a\"\n}"`, `{"n":1}`},
			{`"_id":9007199254740993,"pipeline":"mark"`, `{}`},
			{`"_id":"bad"`, `{"n":"words"}`},
			{`"_id":"u","action":"create"`, `{"n":2}`},
			{`"_id":"u","action":"create"`, `{"n":3}`},
			{`"_id":"u","action":"update"`, `{"m":4}`},
			{`"_id":"v","action":"update","raw_payload":true,"routing":"r"`, `{"doc":{"n":5},"doc_as_upsert":true}`},
			{`"_id":"absent","action":"update"`, `{}`},
			{`"_id":"gone"`, `{}`},
			{`"_id":"gone","action":"delete","refresh":true,"timeout":"30s"`, `null`},
			{`"_id":"never there","action":"delete"`, `null`},
			{`"_index":"NOT/valid"`, `{}`},
			{`"pipeline":"never"`, `{}`},
			{`"version_type":"spoils the whole request"`, `{}`},
		} {
			input += `{"meta":{"elastic":{` + pair[0] + `}},"event":` + pair[1] + "}\n"
		}
		expectRejected(t, ship(t, input, withMeta, elasticAt(url, `"concurrency": 1`, `"compression": "gzip"`)),
			"mapper_parsing_exception", "version_conflict", "document_missing", "invalid_index_name", "not this one", "spoils the whole request")
		Same(t, sorted(lines(documents(t, url+"/i")...)), sorted(lines("a\"\n} "+`{"n":1}`, `9007199254740993 {"marked":true}`, `u {"n":2,"m":4}`, `v {"n":5}`)))
	})

	t.Run("responses", func(t *testing.T) {
		flow := Relay(inputFile, withMeta, elasticAt(url), printed("out", "[event.index.result, $elastic, $correlation]"))
		result := run(t, NewHome(t), `{"meta":{"correlation":7,"elastic":{"_id":"r"}},"event":{}}`, flow)
		Same(t, result.Stdout, lines(`["created",{"action":"index","_id":"r","_index":"i","version":1,"success":true},7]`))
	})

	t.Run("failures", func(t *testing.T) {
		flow := Relay(inputFile, withMeta, elasticAt(url), printed("err", "[event.update.error.type, $elastic, $correlation]"))
		result := run(t, NewHome(t), `{"meta":{"correlation":7,"elastic":{"_id":"absent","action":"update"}},"event":{}}`, flow)
		Same(t, result.Stdout, lines(`["document_missing_exception",{"action":"update","_id":"absent","_index":"i","success":false},7]`))
	})

	t.Run("shipped flow into a data stream", func(t *testing.T) {
		const count = 2000
		stream := url + "/logs-nginx.access-default"
		call(t, "PUT", url+"/_index_template/logs", `{"index_patterns":["logs-*"],"data_stream":{}}`)
		call(t, "PUT", url+"/_data_stream/logs-nginx.access-default", "")
		log, home := "\\x16\\x03 is no request\n", NewHome(t)
		for n := range count - 1 {
			log += fmt.Sprintf(`192.0.2.1 - ann [02/Jan/2027:03:04:05 +0100] "GET /item/%d?q=\x22 HTTP/1.1" 404 153 "-" "curl/8.5 (x)"`+"\n", n)
		}
		home.Write("nginx/access.log", log)
		agent := serveShipped(t, home, "nginx-elasticsearch", "NGINX_LOGS="+home.Path("nginx/*.log"), "ELASTIC_URL="+url)
		Eventually(t, "the documents", func() bool { return len(documents(t, stream)) >= count })
		stopClean(t, home, agent)
		stored := documents(t, stream)
		if len(stored) != count {
			t.Errorf("%d documents", len(stored))
		}
		host, _ := os.Hostname()
		Contains(t, strings.Join(stored, "\n"), `"message":"\\x16\\x03 is no request"}`,
			`{"@timestamp":"2027-01-02T02:04:05+00:00","host":{"name":"`+host+`"},"source":{"address":"192.0.2.1"},"user":{"name":"ann"},"url":{"original":"/item/1998?q=\\x22"},`+
				`"http":{"version":"1.1","request":{"method":"GET","referrer":"-"},"response":{"status_code":404,"body":{"bytes":153}}},"user_agent":{"original":"curl/8.5 (x)"}}`)
	})
}
