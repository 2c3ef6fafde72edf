package dns

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	attempts = 2
	// datagramSize is the largest answer that no path fragments.
	datagramSize = 1232
	// localTTL is the time to live of what no server was asked for.
	localTTL = 86400
)

var errNotFound = errors.New("no such record")

type record struct {
	kind, data string
	ttl        uint32
}

type resolver struct {
	servers []string
	search  dns.ClientConfig
	hosts   map[question][]record // by absolute name
	timeout time.Duration
}

func newResolver(c Config, resolvConf, hostsFile string) (*resolver, error) {
	r := &resolver{servers: []string{c.Server.String()}, hosts: map[question][]record{}, timeout: c.Timeout}
	// RFC 6761 keeps this name from name servers.
	r.addHosts("127.0.0.1 localhost\n::1 localhost")
	if c.Server.Host != "" {
		return r, nil
	}
	hosts, _ := os.ReadFile(hostsFile)
	r.addHosts(string(hosts))
	system, err := dns.ClientConfigFromFile(resolvConf)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	if r.search = *system; len(system.Servers) > 0 {
		r.servers = nil
	}
	for _, server := range system.Servers {
		r.servers = append(r.servers, net.JoinHostPort(server, system.Port))
	}
	return r, nil
}

func (r *resolver) addHosts(text string) {
	for line := range strings.Lines(strings.ToLower(text)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		for i := 1; i < len(words); i++ {
			address, err := netip.ParseAddr(words[0])
			q := question{dns.Fqdn(words[i]), dns.TypeA}
			if address.Is6() {
				q.kind = dns.TypeAAAA
			}
			if err == nil && (q.name != "localhost." || r.hosts[q] == nil) {
				r.hosts[q] = append(r.hosts[q], record{dns.TypeToString[q.kind], address.String(), localTTL})
			}
		}
	}
}

func (r *resolver) resolve(ctx context.Context, q question) ([]record, error) {
	kinds := []uint16{q.kind}
	if q.kind == 0 {
		kinds = []uint16{dns.TypeA, dns.TypeAAAA}
	}
	if address, err := netip.ParseAddr(q.name); err == nil && q.kind == dns.TypePTR {
		q.name, _ = dns.ReverseAddr(address.WithZone("").String())
	}
	for _, kind := range kinds {
		if records := r.hosts[question{dns.Fqdn(q.name), kind}]; records != nil {
			return records, nil
		}
	}
	for _, name := range r.search.NameList(q.name) {
		for _, kind := range kinds {
			if records, err := r.ask(ctx, question{name, kind}); err == nil {
				return records, nil
			} else if !errors.Is(err, errNotFound) {
				return nil, fmt.Errorf("looking up %s: %w", q.name, err)
			}
		}
	}
	return nil, fmt.Errorf("looking up %s: %w", q.name, errNotFound)
}

// ask tries each server until one knows.
func (r *resolver) ask(ctx context.Context, q question) (records []record, err error) {
	for i := range attempts * len(r.servers) {
		server := r.servers[i%len(r.servers)]
		query := new(dns.Msg).SetQuestion(q.name, q.kind).SetEdns0(datagramSize, false)
		var reply *dns.Msg
		if reply, err = r.exchange(ctx, "udp", server, query); reply != nil && reply.Truncated {
			reply, err = r.exchange(ctx, "tcp", server, query)
		}
		switch {
		case err != nil:
		case reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError:
			err = fmt.Errorf("%s answered %s", server, dns.RcodeToString[reply.Rcode])
		default:
			return recordsOf(reply, q.kind)
		}
	}
	return nil, err
}

func (r *resolver) exchange(ctx context.Context, network, server string, query *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: r.timeout}
	conn, err := client.DialContext(ctx, server)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	reply, _, err := client.ExchangeWithConnContext(ctx, query, conn)
	return reply, err
}

// recordsOf returns an answer, with the aliases that led to it, if it has what was asked for.
func recordsOf(reply *dns.Msg, kind uint16) (records []record, err error) {
	err = errNotFound
	for _, rr := range reply.Answer {
		header := rr.Header()
		if header.Rrtype == kind || kind == dns.TypeANY {
			err = nil
		}
		data := strings.TrimPrefix(rr.String(), header.String())
		if txt, isText := rr.(*dns.TXT); isText {
			data = unescape(strings.Join(txt.Txt, ""))
		}
		records = append(records, record{dns.Type(header.Rrtype).String(), data, header.Ttl})
	}
	return records, err
}

// unescape undoes the `\X` and `\DDD` of a zone file.
func unescape(text string) string {
	var plain []byte
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' && i+1 < len(text) {
			i++
			c = text[i]
			if n, err := strconv.ParseUint(text[i:min(i+3, len(text))], 10, 8); err == nil {
				c, i = byte(n), i+2
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}
