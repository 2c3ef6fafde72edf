package host

import (
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

func TestFailedRequestsKeepTheirCorrelation(t *testing.T) {
	t.Parallel()
	address, _ := nameServer(t)
	for connector, c := range map[string][2]string{
		"kv": {`"kv": {"cas": "a", "old": 1}`,
			`{"event":null,"meta":{"error":"CAS error: expected 2 but found null.","kv":{"op":"cas","key":[97]},"correlation":7}}`},
		configured("dns_client", `"server": %q`, address): {`"dns": {"lookup": "a.test"}`,
			`{"event":{"request":{"lookup":"a.test"},"error":"looking up a.test: no such record"},"meta":{"correlation":7}}`},
	} {
		p := NewHome(t).Serve(strings.Replace(ask(connector), "sink/err to /pipeline/faults", "sink/err to /pipeline/answers", 1))
		Send(t, p.Stdin, "[{"+c[0]+`, "correlation": 7}, 2]`+"\n")
		expect(t, p, c[1]+"\n")
	}
}
