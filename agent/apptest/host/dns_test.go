package host

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	. "temblor/agent/apptest"
)

// nameServer serves a zone on loopback, and counts the queries.
func nameServer(t testing.TB, zone ...string) (address string, queries *atomic.Int64) {
	queries = new(atomic.Int64)
	var records []dns.RR
	for _, line := range zone {
		rr, err := dns.NewRR(line)
		Must(t, err)
		records = append(records, rr)
	}
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		queries.Add(1)
		q, reply := query.Question[0], new(dns.Msg).SetReply(query)
		for _, rr := range records {
			if rr.Header().Name == q.Name && rr.Header().Rrtype == q.Qtype {
				reply.Answer = append(reply.Answer, dns.Copy(rr))
			}
		}
		if q.Name == "broken.test." {
			reply.Rcode = dns.RcodeServerFailure
		}
		if w.LocalAddr().Network() == "udp" {
			reply.Truncate(dns.MinMsgSize)
		}
		if q.Name != "silent.test." {
			_ = w.WriteMsg(reply)
		}
	})
	// Nothing else uses this loopback address, so the port is free for both protocols.
	listener, err := net.Listen("tcp", "127.0.5.3:0")
	Must(t, err)
	address = listener.Addr().String()
	datagrams, err := net.ListenPacket("udp", address)
	Must(t, err)
	t.Cleanup(func() { _, _ = datagrams.Close(), listener.Close() })
	go func() { _ = dns.ActivateAndServe(nil, datagrams, handler) }()
	go func() { _ = dns.ActivateAndServe(listener, nil, handler) }()
	return address, queries
}

func TestDNSLookups(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 250)
	address, _ := nameServer(t, "a.test. 0 A 192.0.2.1", "a.test. 0 A 192.0.2.2", "six.test. 0 AAAA 2001:db8::1", "a.test. 0 MX 10 mail.test.",
		`a.test. 0 TXT "q\"\195\169" `+long+" "+long+" "+long, "1.2.0.192.in-addr.arpa. 0 PTR a.test.")
	p := NewHome(t).Serve(ask(configured("dns_client", `"server": %q, "timeout": "500ms"`, address)))
	for i, c := range [][2]string{
		{`"A.test"`, `{"event":[{"A":"192.0.2.1","ttl":0},{"A":"192.0.2.2","ttl":0}],"meta":{"correlation":0}}`},
		{`"six.test"`, `[{"AAAA":"2001:db8::1","ttl":0}]`},
		{`{"name": "a.test", "type": "MX"}`, `[{"MX":"10 mail.test.","ttl":0}]`},
		{`{"name": "a.test", "type": "TXT"}`, `[{"TXT":"q\"é` + long + long + long + `","ttl":0}]`},
		{`{"name": "192.0.2.1", "type": "PTR"}`, `[{"PTR":"a.test.","ttl":0}]`},
		{`"localhost"`, `[{"A":"127.0.0.1",`},
		{`"missing.test"`, `{"fault":"looking up missing.test: no such record"}`},
		{`"broken.test"`, "answered SERVFAIL"},
		{`"silent.test"`, "timeout"},
		{`"a..test"`, "is not a domain name"},
		{`{"name": "a.test", "type": "AAA"}`, "no record type"},
		{`7`, "must be a name"},
	} {
		Send(t, p.Stdin, fmt.Sprintf("[{\"dns\": {\"lookup\": %s}, \"correlation\": %d}, 0]\n", c[0], i))
		Contains(t, p.Stdout.AwaitLines(t, i+1)[i], c[1])
	}
}

func TestDNSAnswersKeepTheirOrderAndAreShared(t *testing.T) {
	t.Parallel()
	const count, names = 5000, 50
	var zone []string
	for n := range names {
		zone = append(zone, fmt.Sprintf("n%d.test. 600 A 192.0.2.%d", n, n))
	}
	address, queries := nameServer(t, zone...)
	p := NewHome(t).Serve(ask(configured("dns_client", `"server": %q`, address)))
	var requests, want strings.Builder
	for n := range count {
		fmt.Fprintf(&requests, "[{\"dns\": {\"lookup\": \"n%d.test\"}, \"correlation\": %d}, 0]\n", n%names, n)
		fmt.Fprintf(&want, "{\"event\":[{\"A\":\"192.0.2.%d\"}],\"meta\":{\"correlation\":%d}}\n", n%names, n)
	}
	Send(t, p.Stdin, requests.String())
	p.Stdout.AwaitLines(t, count)
	Same(t, regexp.MustCompile(`,"ttl":(5\d\d|600)`).ReplaceAllString(p.Stop().Stdout, ""), want.String())
	if queries.Load() != names {
		t.Errorf("%d queries for %d names", queries.Load(), names)
	}
}
