//go:build integration

package service_test

import (
	"fmt"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

// shipping sends a log file through a disk queue to a TCP server.
const shipping = `define flow ship
flow
  use std::env;
  use tremor::pipelines;
  define connector logs from tail with codec = "json", config = {"paths": ["/var/log/app.log"]} end;
  define connector queue from wal;
  define connector server from tcp_client
  with codec = "json", postprocessors = ["separate"], config = {"url": env::get("SERVER", "not an address")} end;
  create connector logs;
  create connector queue;
  create connector server;
  create pipeline store from pipelines::passthrough;
  create pipeline forward from pipelines::passthrough;
  connect /connector/logs to /pipeline/store;
  connect /pipeline/store to /connector/queue;
  connect /connector/queue to /pipeline/forward;
  connect /pipeline/forward to /connector/server;
end;
deploy flow ship;
`

// toFile returns a flow that writes what source gives to /var/log/temblor/NAME.
func toFile(name, source string) string {
	sink := `file with codec = "json", postprocessors = ["separate"], config = {"path": "/var/log/temblor/` + name + `", "mode": "append"} end`
	return strings.ReplaceAll(Relay(source, Passthrough, sink), "flow main", "flow "+name)
}

func (m *machine) log(from, to int) {
	m.Write("lines", Numbered(from, to))
	m.do("cat /share/lines >>/var/log/app.log")
}

func (m *machine) awaitReceived(lines int) {
	m.t.Helper()
	Eventually(m.t, fmt.Sprint(lines, " lines"), func() bool { return strings.Count(m.Read("received"), "\n") >= lines })
	Same(m.t, m.Read("received"), Numbered(0, lines))
}

// debUnderSystemd's steps build on each other, as in docs/installing.md.
func debUnderSystemd(t *testing.T, dist string) {
	m := boot(t)
	shell(t, m.Dir, "cp "+dist+`/*.deb old.deb
		dpkg-deb -R old.deb next
		sed -i 's/^Version: .*/Version: 99-1/' next/DEBIAN/control
		dpkg-deb -Znone -b next new.deb`)

	m.do("dpkg -i /share/old.deb")
	Same(t, m.do("systemctl is-enabled temblor; systemctl is-active temblor"), "enabled\nactive")
	Same(t, m.property("StatusText"), "Flows running: 1")
	Same(t, m.do("stat -c '%U %a' /var/lib/temblor /etc/temblor/temblor.env"), "temblor 700\nroot 600")
	Same(t, m.do("tail -q -n +2 /proc/net/{tcp,udp}*"), "")
	Contains(t, m.do("temblor status"), "discard")
	Contains(t, m.do("journalctl --sync; journalctl -u temblor -o cat -p info..info | grep ^level="), "level=INFO msg=ready")

	for _, step := range []func(*machine){shipsALogFile, refusesABrokenReload, upgrades, worksInItsSandbox, isWatched, isRemoved} {
		step(m)
	}
}

func shipsALogFile(m *machine) {
	m.put("/etc/systemd/system/server.service", "[Service]\nType=notify\nExecStart=/usr/bin/temblor server run -n --state-dir /run/server /share/server.troy\n")
	m.Write("server.troy", Relay(strings.Replace(Listener, ":0", ":7000", 1), Passthrough,
		`file with codec = "json", postprocessors = ["separate"], config = {"path": "/share/received", "mode": "append"} end`))
	m.do(`systemctl start server
		install -m 640 -g adm /dev/null /var/log/app.log
		echo 'TEMBLOR_OPTIONS=--no-api --grace 1s' >>/etc/temblor/temblor.env
		echo SERVER=127.0.0.1:7000 >>/etc/temblor/temblor.env
		systemctl restart temblor`)
	pid := m.property("MainPID")
	m.log(0, 100)
	m.put("/etc/temblor/main.troy", shipping)
	m.do("systemctl reload temblor")
	m.awaitReceived(100)
	Same(m.t, m.property("MainPID"), pid)
}

func refusesABrokenReload(m *machine) {
	m.put("/etc/temblor/extra.troy", "define nonsense;")
	if _, err := m.try("systemctl reload temblor"); err == nil {
		m.t.Error("a broken flow was reloaded")
	}
	m.await("journalctl -u temblor | grep -q extra.troy:1")

	// This one passes the check, and fails when it is opened.
	m.put("/etc/temblor/extra.troy", toFile("extra", strings.Replace(Listener, ":0", ":7000", 1)))
	m.do("systemctl reload temblor")
	m.await("systemctl show temblor -p StatusText | grep -q 'reload failed'")
	m.await("journalctl -u temblor -p err | grep -q 'address already in use'")
	Same(m.t, m.property("ActiveState"), "active")
	m.log(100, 200)
	m.awaitReceived(200)
}

func upgrades(m *machine) {
	// These wait in the queue; a lost offset would repeat the earlier ones.
	m.do("systemctl stop server")
	m.await("journalctl -u temblor -p warning..warning | grep -q 'cannot deliver'")
	m.log(200, 300)
	m.await(`grep -rqa '"n":299' /var/lib/temblor/flows/ship/queue`)

	pid := m.property("MainPID")
	m.put("/etc/temblor/extra.troy", "define nonsense;")
	Contains(m.t, m.do("dpkg -i /share/new.deb"), "the earlier version goes on running")
	Same(m.t, m.property("MainPID"), pid)

	m.do("rm /etc/temblor/extra.troy; dpkg -i /share/new.deb")
	if m.property("MainPID") == pid || m.property("ActiveState") != "active" {
		m.t.Fatal("the upgrade did not restart the service")
	}
	Same(m.t, m.do("cat /etc/temblor/main.troy")+"\n", shipping)
	m.log(300, 400)
	m.do("systemctl start server")
	m.awaitReceived(400)
}

func worksInItsSandbox(m *machine) {
	m.put("/etc/temblor/more.troy",
		toFile("journal", `journald with config = {"matches": ["SYSLOG_IDENTIFIER=greeter"]} end`)+
			toFile("host", `host_metrics with config = {"interval": "1s", "ignore_fs": []} end`)+
			toFile("syslog", `udp_server with codec = "syslog", config = {"url": "127.0.0.1:514"} end`)+
			toFile("private", `tail with codec = "string", config = {"paths": ["/var/log/private.log"]} end`))
	m.do(`install -m 600 <(echo for root) /var/log/private.log
		mount -t tmpfs tmpfs /home
		systemctl restart temblor
		echo hello | systemd-cat -t greeter
		echo '<13>1 2027-01-02T03:04:05Z host app - - - over udp' >/dev/udp/127.0.0.1/514`)
	m.await("grep -q hello /var/log/temblor/journal && grep -q 'over udp' /var/log/temblor/syslog")
	for _, measurement := range []string{"cpu", "mem", "swap", "system", "disk"} {
		m.await(`grep -q '"measurement":"` + measurement + `"' /var/log/temblor/host`)
	}
	Contains(m.t, m.do("cat /var/log/temblor/host"), `"path":"/"`, `"path":"/home"`)
	Same(m.t, m.do("journalctl -u temblor -p warning | grep flow=host || true"), "")
	Same(m.t, m.do("cat /var/log/temblor/private"), "")

	m.do(`install -D -m 644 -t /etc/systemd/system/temblor.service.d /usr/share/temblor/read-all-logs.conf
		systemctl daemon-reload
		systemctl restart temblor`)
	m.await("grep -q 'for root' /var/log/temblor/private")
	Same(m.t, m.do("cat /var/log/temblor/journal | wc -l"), "1")
	m.do("systemctl stop temblor")
	Same(m.t, m.property("Result"), "success")
	Same(m.t, m.do("cat /proc/[0-9]*/comm 2>/dev/null | grep journalctl || true"), "")
}

func isWatched(m *machine) {
	m.put("/etc/systemd/system/temblor.service.d/quick.conf", "[Service]\nWatchdogSec=3\nRestartSec=0\nWatchdogSignal=SIGKILL\n")
	m.do(`rm /etc/temblor/more.troy
		echo 'TEMBLOR_OPTIONS=--no-api --grace 5s' >>/etc/temblor/temblor.env
		systemctl daemon-reload
		systemctl reset-failed`)
	// A reload that retires a sink which is down waits out the grace period, longer than the watchdog's.
	m.put("/etc/temblor/slow.troy", Relay(`metronome with config = {"interval": 10000000} end`, Passthrough,
		`tcp_client with codec = "json", config = {"url": "127.0.0.1:7001"} end`))
	m.do("systemctl start temblor")
	m.await("systemctl show temblor -p StatusText | grep -q main/sink")
	pid := m.property("MainPID")
	m.do("rm /etc/temblor/slow.troy; systemctl reload temblor")
	m.await("systemctl show temblor -p StatusText | grep -q 'running: 1$'")
	Same(m.t, m.property("MainPID"), pid)

	m.do("kill -STOP " + pid)
	m.await("systemctl show temblor -p NRestarts | grep -q =1 && systemctl is-active temblor")
	m.await("journalctl -u temblor | grep -q 'Watchdog timeout'")
	m.log(400, 500)
	m.awaitReceived(500)
}

func isRemoved(m *machine) {
	Contains(m.t, m.do("dpkg -r temblor"), "kept in /var/lib/temblor")
	Same(m.t, m.property("MainPID"), "0")
	m.do("test ! -e /usr/bin/temblor; test ! -L /etc/systemd/system/multi-user.target.wants/temblor.service; test -e /etc/temblor/main.troy")
	Contains(m.t, m.do("dpkg -P temblor"), "kept in /var/lib/temblor")
	m.do("test ! -e /etc/temblor; test -d /var/lib/temblor/flows/ship/queue")
}
