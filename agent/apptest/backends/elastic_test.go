package backends

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

// bulk answers each pair of lines with the item that judge makes of the document, and stores those that it is sent.
func bulk(judge func(document string) (status int, class string)) answer {
	return func(m *mock, _ *http.Request, body []byte) (int, string) {
		var items []string
		failed := false
		for pair := strings.Split(string(body), "\n"); len(pair) > 1; pair = pair[2:] {
			m.stored = append(m.stored, pair[1])
			status, class := judge(pair[1])
			item := fmt.Sprintf(`"_index":"i","_id":"id%d","_version":1,"status":%d`, len(m.stored), status)
			if class != "" {
				failed, item = true, item+`,"error":{"type":"`+class+`","reason":"why","caused_by":{"type":"deeper","reason":"because"}}`
			}
			items = append(items, `{"index":{`+item+`}}`)
		}
		return 200, fmt.Sprintf(`{"took":1,"errors":%v,"items":[%s]}`, failed, strings.Join(items, ","))
	}
}

func elasticAt(url string, more ...string) string {
	return sink("elastic", strings.Join(append(more, `"nodes": ["`+url+`"], "index": "i"`), ", "))
}

func TestEachBulkItemHasItsOwnFate(t *testing.T) {
	t.Parallel()
	busy := true
	m := newMock(t, bulk(func(document string) (int, string) {
		switch {
		case document == `{"n":1}` && busy:
			busy = false
			return 429, "es_rejected_execution_exception"
		case document == `{"n":2}`:
			return 400, "mapper_parsing_exception"
		}
		return 201, ""
	}))
	rejected := ship(t, Numbered(0, 3), Passthrough, elasticAt(m.URL))
	expectRejected(t, rejected, `400 to {"index":{"_index":"i"}}: mapper_parsing_exception: why; deeper: because {"n":2}`)
	Same(t, m.contents(), Numbered(0, 3)+Numbered(1, 2))
}

func TestBulkItemsAreHeldOnlyIfWaitingCanHelp(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status      int
		class, meta string
		held        bool
	}{
		{503, "unavailable_shards_exception", "", true},
		{500, "node_closed_exception", "", true},
		{500, "fail_processor_exception", "", false},
		{403, "security_exception", "", true},
		{403, "security_exception", `"_index":"mine"`, false},
		{404, "index_not_found_exception", "", true},
		{404, "document_missing_exception", "", false},
		{409, "version_conflict_engine_exception", "", false},
	} {
		attempts := 0
		m := newMock(t, bulk(func(string) (int, string) {
			if attempts++; attempts > 1 {
				return 201, ""
			}
			return c.status, c.class
		}))
		rejected := ship(t, `{"meta":{"elastic":{`+c.meta+`}},"event":{}}`, withMeta, elasticAt(m.URL))
		if again := len(m.requests()) == 2; again != c.held || (len(rejected) == 0) != c.held {
			t.Errorf("%+v: sent again: %v; rejected: %v", c, again, rejected)
		}
	}
}

func TestAReplyWithoutResultsDeliversNothing(t *testing.T) {
	t.Parallel()
	replies := []string{"<html>Log in</html>", "", `{"errors":true,"items":[]}`, `{"errors":true,"items":[7]}`, `{"items":[{"index":{"status":201}}],"errors":false}`}
	m := newMock(t, func(m *mock, _ *http.Request, _ []byte) (int, string) { return 200, replies[len(m.seen)-1] })
	expectRejected(t, ship(t, Numbered(0, 1), Passthrough, elasticAt(m.URL)))
	if n := len(m.requests()); n != len(replies) {
		t.Errorf("%d requests", n)
	}
}

func TestBulkActionsFromMetadata(t *testing.T) {
	t.Parallel()
	m := newMock(t, func(m *mock, _ *http.Request, body []byte) (int, string) {
		m.stored = append(m.stored, strings.TrimSuffix(string(body), "\n"))
		return 200, `{"errors":false}`
	})
	var input string
	for _, meta := range []string{
		`"_index":"a\"}}\n{\"delete\":{","_id":18446744073709551615,"routing":7`,
		`"action":"create","_id":"007","pipeline":"mine","refresh":"wait_for","timeout":"3s"`,
		`"action":"update","_id":"u","retry_on_conflict":3`,
		`"action":"update","_id":"u","raw_payload":true,"if_seq_no":4,"if_primary_term":1`,
		`"action":"delete","_id":"d","version":9,"version_type":"external","_index":null`,
		`"action":"delete"`, `"action":"upsert"`, `"_id":1.5`, `"version":"9"`, `"refresh":1`,
	} {
		input += `{"meta":{"elastic":{` + meta + `}},"event":{"k":"v"}}` + "\n"
	}
	rejected := ship(t, input+`{"meta":{},"event":"text"}`, withMeta, elasticAt(m.URL+"/base/", `"pipeline": "usual"`, `"compression": "gzip"`))
	expectRejected(t, rejected, "needs `$elastic._id`", "upsert", "`$elastic._id` must be", "`$elastic.version` must be", "`$elastic.refresh`", "must be a record")
	Same(t, m.contents(), `{"index":{"_index":"a\"}}\n{\"delete\":{","_id":"18446744073709551615","routing":"7","pipeline":"usual"}}
{"k":"v"}
{"create":{"_id":"007","pipeline":"mine","_index":"i"}}
{"k":"v"}
{"update":{"_id":"u","retry_on_conflict":3,"_index":"i"}}
{"doc":{"k":"v"}}
{"update":{"_id":"u","if_seq_no":4,"if_primary_term":1,"_index":"i"}}
{"k":"v"}
{"delete":{"_id":"d","version":9,"version_type":"external","_index":"i"}}
`)
	Contains(t, m.requests()[0].RequestURI, "/base/_bulk?", "refresh=wait_for", "timeout=3s")
}

func TestBulkResponses(t *testing.T) {
	t.Parallel()
	m := newMock(t, bulk(func(string) (int, string) { return 201, "" }))
	flow := Relay(inputFile, withMeta, elasticAt(m.URL, `"include_payload_in_response": true`), printed("out", "[event, $]"))
	result := run(t, NewHome(t), lines(`{"meta":{"correlation":{"a":["b\n"]}},"event":{"n":0}}`, `{"meta":{},"event":{"n":1}}`), flow)
	Same(t, result.Stdout, lines(
		`[{"index":{"_index":"i","_id":"id1","_version":1,"status":201},"payload":{"n":0}},{"elastic":{"action":"index","_id":"id1","_index":"i","version":1,"success":true},"correlation":{"a":["b\n"]}}]`,
		`[{"index":{"_index":"i","_id":"id2","_version":1,"status":201},"payload":{"n":1}},{"elastic":{"action":"index","_id":"id2","_index":"i","version":1,"success":true}}]`))
}

func TestBulkFailuresCarryTheirCorrelation(t *testing.T) {
	t.Parallel()
	m := newMock(t, func(_ *mock, _ *http.Request, body []byte) (int, string) {
		if strings.Contains(string(body), "spoils") {
			return 400, "no"
		}
		return 200, `{"errors":true,"items":[{"create":{"status":409,"error":{"type":"taken"}}}]}`
	})
	flow := Relay(inputFile, withMeta, elasticAt(m.URL, `"include_payload_in_response": true`),
		printed("err", `[$correlation, $elastic, patch event of upsert "error" => event.error == $error end]`))
	result := run(t, NewHome(t), lines(
		`{"meta":{"correlation":{"a":[1]},"elastic":{"action":"create","_id":"x"}},"event":{"n":0}}`,
		`{"meta":{"correlation":2},"event":{"spoils":1}}`,
		`{"meta":{"correlation":"3","elastic":{"action":"update"}},"event":{}}`), flow)
	Same(t, sorted(result.Stdout), lines(
		`["3",{"success":false},{"error":true,"event":"{}","source":"main::sink","stage":"encode","payload":{}}]`,
		`[2,{"success":false},{"error":true,"event":"{\"spoils\":1}","source":"main::sink","stage":"deliver","payload":{"spoils":1}}]`,
		`[{"a":[1]},{"action":"create","_id":"x","_index":"i","success":false},{"error":true,"event":"{\"n\":0}","source":"main::sink","stage":"deliver",`+
			`"create":{"status":409,"error":{"type":"taken"},"_index":"i","_id":"x"},"payload":{"n":0}}]`))
}
