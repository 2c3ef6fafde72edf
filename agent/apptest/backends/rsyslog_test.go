//go:build integration

package backends

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

const rsyslogSettings = `
global(workDirectory=%q net.enableDNS="off")
module(load="imptcp")
input(type="imptcp" address=%q port=%q)
template(name="parts" type="string" string="%%syslogfacility-text%%.%%syslogseverity-text%% %%programname%% %%procid%% %%structured-data%% %%msg%%\n")
if $inputname == "imptcp" then action(type="omfile" file=%q template="parts")
`

// The relay takes messages while its upstream is down, and is restarted before that comes up.
func TestIntegrationSyslogRelay(t *testing.T) {
	t.Parallel()
	rsyslogd, logger := tool(t, "rsyslogd", "/usr/sbin", "Debian package rsyslog"), tool(t, "logger", "/usr/bin", "Debian package bsdutils")
	listen, listenHost, listenPort := freeAddress(t)
	upstream, upstreamHost, upstreamPort := freeAddress(t)
	home, want := NewHome(t), ""
	serve := func() *Process {
		return serveShipped(t, home, "syslog-relay", "SYSLOG_LISTEN="+listen, "SYSLOG_UPSTREAM="+upstream)
	}
	log := func(flags, stored string) {
		var input string
		for n := range 20 {
			message := fmt.Sprintf("café %d by %s\n", n, flags)
			input, want = input+message, want+"local3.err app 7 "+stored+message
		}
		command := exec.CommandContext(t.Context(), logger, strings.Fields("-t app --id=7 -p local3.err -n "+listenHost+" -P "+listenPort+" "+flags)...)
		command.Stdin = strings.NewReader(input)
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}

	agent := serve()
	log("--udp --rfc5424=notq", "- ")
	log("--tcp --rfc3164", "-  ")
	log(`--tcp --octet-count --rfc5424=notq --sd-id a@1 --sd-param k="v"`, `[a@1 k="v"] `)
	stopClean(t, home, agent)

	agent = serve()
	server := NewHome(t)
	server.Write("rsyslog.conf", fmt.Sprintf(rsyslogSettings, server.Dir, upstreamHost, upstreamPort, server.Path("received")))
	startServer(t, server, rsyslogd, "-n", "-i", server.Path("pid"), "-f", server.Path("rsyslog.conf"))
	log("--udp --rfc3164", "-  ")
	Eventually(t, "every message", func() bool { return strings.Count(server.Read("received"), "\n") >= strings.Count(want, "\n") })
	stopClean(t, home, agent)
	Same(t, sorted(server.Read("received")), sorted(want))
}
