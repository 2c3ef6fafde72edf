//go:build integration

package syslog_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"temblor/codec"
	"temblor/codec/internal/codectest"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

func accept(t *testing.T, listener net.Listener) net.Conn {
	t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	_ = listener.(*net.TCPListener).SetDeadline(deadline)
	connection, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { connection.Close() })
	_ = connection.SetDeadline(deadline)
	return connection
}

func port(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

// receive decodes the next n messages of a stream.
func receive(t *testing.T, stream io.Reader, n int) (events []value.Value) {
	t.Helper()
	c, frames := newCodec(t, "null"), bufio.NewScanner(stream)
	frames.Split(c.Traits().NewSplitter().Split)
	for len(events) < n && frames.Scan() {
		v, err := c.NewDecoder(codec.Demand{}).Decode([]byte(frames.Text()), &codec.Input{Arena: new(value.Arena), Now: time.Now().UnixNano()})
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, v)
	}
	if len(events) < n {
		t.Fatalf("%d of %d messages arrived: %v", len(events), n, frames.Err())
	}
	return events
}

func expectMembers(t *testing.T, got, want value.Value) {
	t.Helper()
	for _, f := range wire.Fields(want) {
		if !value.Equal(wire.Member(got, f.Key), f.Value) {
			t.Errorf("%s differs:\n got %s\nwant %s", f.Key, codectest.Show(got), codectest.Show(want))
		}
	}
}

func TestIntegrationLogger(t *testing.T) {
	logger := codectest.Tool(t, "logger", "bsdutils")
	for flags, want := range map[string]string{
		"--rfc3164":               `{"protocol":"RFC3164"}`,
		"--rfc3164 --octet-count": `{"protocol":"RFC3164"}`,
		"--rfc5424":               `{"protocol":"RFC5424"}`,
		`--rfc5424=notq --octet-count --msgid M --sd-id a@1 --sd-param k="x\]y"`: `{"msgid":"M","structured_data":{"a@1":[{"k":"x]y"}]}}`,
	} {
		listener := codectest.Listen(t)
		command := exec.Command(logger, strings.Fields("-T -n 127.0.0.1 -t app --id=7 -p local3.err -P "+port(listener.Addr().String())+" "+flags)...)
		command.Env, command.Stdin = []string{"TZ=UTC"}, strings.NewReader("café: open\ncafé: open\n")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		for _, got := range receive(t, accept(t, listener), 2) {
			expectMembers(t, got, codectest.Parse(t, want))
			expectMembers(t, got, codectest.Parse(t, `{"facility":"local3","severity":"err","appname":"app","procid":"7","msg":"café: open"}`))
			if age := time.Since(time.Unix(0, wire.Member(got, "timestamp").Int())); age.Abs() > 20*time.Minute {
				t.Errorf("%s: the message is %v old", flags, age)
			}
		}
	}
}

// The relay parses each message, and builds it anew from the parts in the sender's protocol.
const relayConfiguration = `
global(workDirectory=%[1]q parser.escapeControlCharactersOnReceive="off" net.enableDNS="off")
module(load="imptcp")
input(type="imptcp" address="127.0.0.1" port=%[2]q)
template(name="new" type="string" string="<%%pri%%>1 %%timereported:::date-rfc3339%% %%hostname%% %%app-name%% %%procid%% %%msgid%% %%structured-data%% %%msg%%")
if $inputname != "imptcp" then stop
if $protocol-version == "1" then
	action(type="omfwd" target="127.0.0.1" port=%[3]q protocol="tcp" tcp_framing="octet-counted" template="new")
else
	action(type="omfwd" target="127.0.0.1" port=%[4]q protocol="tcp" template="RSYSLOG_TraditionalForwardFormat")
`

func TestIntegrationThroughRsyslog(t *testing.T) {
	const each = 100
	program, address, dir := codectest.Tool(t, "rsyslogd", "rsyslog"), codectest.FreeAddress(t), t.TempDir()
	listeners := map[string]net.Listener{"RFC5424": codectest.Listen(t), "RFC3164": codectest.Listen(t)}
	configuration := fmt.Sprintf(relayConfiguration, dir, port(address), port(listeners["RFC5424"].Addr().String()), port(listeners["RFC3164"].Addr().String()))
	codectest.Serve(t, address, configuration, program, "-n", "-i", filepath.Join(dir, "pid"), "-f")
	connection, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close()

	c, r, sent := newCodec(t, "null"), codectest.NewRandom(), map[string][]value.Value{}
	for len(sent["RFC5424"]) < each || len(sent["RFC3164"]) < each {
		m := randomMessage(r, r.Word, func() string { return "x" + r.Text("\r\n\x00") + "x" }).Record()
		m.Set("timestamp", value.Int(time.Now().Unix()*1e9))
		protocol := wire.Member(m.Value(), "protocol").Str()
		sent[protocol] = append(sent[protocol], m.Value())
		if _, err := io.WriteString(connection, c.Encode(m.Value())+c.Traits().Terminator); err != nil {
			t.Fatal(err)
		}
	}
	for protocol, listener := range listeners {
		for i, got := range receive(t, accept(t, listener), len(sent[protocol])) {
			expectMembers(t, got, sent[protocol][i])
		}
	}
}
