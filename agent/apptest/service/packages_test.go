//go:build integration

package service_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

// shell runs a script in dir.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	return run(t, dir, "sh", "-ec", script)
}

// runsTheSample runs the installed sample flow with the binary under prefix.
func runsTheSample(t *testing.T, prefix string, wrapper ...string) {
	t.Helper()
	words := append(wrapper, prefix+"/bin/temblor", "run", "--state-dir", t.TempDir(), "main.troy")
	Contains(t, run(t, prefix+"/share/temblor/examples/sample", words...), `{"status":200,"requests":`)
}

func TestIntegrationPackages(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	pack(t, dist, "VERSION=abc1234-dirty")
	if sums := run(t, dist, "sha256sum", "-c", "SHA256SUMS"); strings.Count(sums, ": OK") != 3 {
		t.Errorf("want three packages:\n%s", sums)
	}

	t.Run("deb under systemd", func(t *testing.T) {
		t.Parallel()
		debUnderSystemd(t, dist)
	})

	t.Run("rpm under systemd", func(t *testing.T) {
		t.Parallel()
		rpmUnderSystemd(t, dist)
	})

	t.Run("tarball under systemd", func(t *testing.T) {
		t.Parallel()
		tarballUnderSystemd(t, dist)
	})

	t.Run("lintian", func(t *testing.T) {
		t.Parallel()
		need(t, "lintian")
		t.Log(shell(t, dist, "lintian --allow-root --fail-on error *.deb"))
	})

	t.Run("rpm", func(t *testing.T) {
		need(t, "rpm", "unshare")
		root := t.TempDir()
		// The scratch root has no shell, for the scripts or as a dependency.
		shell(t, dist, "unshare --map-root-user rpm --root "+root+" --dbpath /rpmdb --install --nodeps --noscripts *.rpm")
		runsTheSample(t, root+"/usr")
		Same(t, shell(t, dist, "rpm --dbpath "+t.TempDir()+" -qp --configfiles *.rpm"), "/etc/temblor/main.troy\n/etc/temblor/temblor.env\n")
		run(t, root, "usr/bin/temblor", "check", "etc/temblor")
	})

	t.Run("tarball", func(t *testing.T) {
		h := NewHome(t)
		shell(t, h.Dir, "tar -xzf "+dist+"/*.tar.gz; PREFIX=opt temblor-*/install.sh")
		runsTheSample(t, h.Path("opt"))
		Contains(t, h.Read("opt/lib/systemd/system/temblor.service"), "ExecStart="+h.Path("opt/bin/temblor"), h.Path("opt/etc/temblor"))
		Contains(t, h.Read("opt/share/temblor/THIRD-PARTY-NOTICES"), "github.com/spf13/cobra", "The Go Authors")
		shell(t, h.Dir, "bash -n opt/share/bash-completion/completions/temblor")
		Contains(t, shell(t, h.Dir, "zcat opt/share/man/man1/temblor.1.gz"), `.SS \&temblor server run`, `\-\-grace duration`)

		h.Write("opt/etc/temblor/main.troy", "# mine")
		shell(t, h.Dir, "export PREFIX=opt; temblor-*/install.sh; temblor-*/install.sh uninstall")
		Same(t, shell(t, h.Dir, "find opt -type f | sort; cat opt/etc/temblor/main.troy"), "opt/etc/temblor/main.troy\nopt/etc/temblor/temblor.env\n# mine")
	})
}

func rpmUnderSystemd(t *testing.T, dist string) {
	need(t, "rpm")
	m := boot(t)
	shell(t, m.Dir, "cp "+dist+"/*.rpm .")
	m.do("rpm --force-debian --nodeps -i /share/*.rpm")
	pid := m.property("MainPID")
	m.do("echo '# mine' >>/etc/temblor/main.troy; rpm --force-debian --nodeps --force -U /share/*.rpm")
	if now := m.property("MainPID"); pid == "0" || now == "0" || now == pid {
		t.Errorf("the service was process %s, and after the upgrade %s", pid, now)
	}
	Contains(t, m.do("cat /etc/temblor/main.troy"), "# mine")
	Contains(t, m.do("rpm --force-debian --nodeps -e temblor"), "kept in /var/lib/temblor")
	Same(t, m.property("MainPID"), "0")
}

// tarballUnderSystemd follows docs/installing.md, with the flow that is printed there.
func tarballUnderSystemd(t *testing.T, dist string) {
	m := boot(t)
	shell(t, m.Dir, "tar -xzf "+dist+"/*.tar.gz")
	m.do("/share/temblor-*/install.sh; systemd-sysusers && systemctl daemon-reload && systemctl enable --now temblor")
	m.do("sed -n '/^```troy/,/^```$/{//!p}' /usr/local/share/doc/temblor/installing.md >/etc/temblor/app.troy")
	m.do("temblor check /etc/temblor; systemctl reload temblor; echo hello | tee -a /var/log/app.log")
	m.await("temblor status | grep -q 'connection refused'")
	m.await("grep -rqa hello /var/lib/temblor/flows/app/queue")

	m.put("/etc/systemd/system/temblor.service.d/station.conf",
		"[Service]\nExecStart=\nExecStart=/usr/local/bin/temblor station\nExecStartPre=\nExecReload=\n")
	m.do("systemctl daemon-reload; systemctl restart temblor")
	Contains(t, m.property("StatusText"), "Flows deployed")
}

func TestIntegrationUnitIsSandboxed(t *testing.T) {
	need(t, "systemd-analyze")
	report := run(t, checkout, "systemd-analyze", "security", "--offline=true", "--threshold=20", "packaging/temblor.service")
	t.Log(regexp.MustCompile(`Overall exposure.*`).FindString(report))
}

func TestIntegrationVersionsSort(t *testing.T) {
	need(t, "dpkg")
	earlier := "0"
	for _, description := range []string{"1234abc", "v0.1.0-rc1", "v0.1.0-rc1-2-gabc", "v0.1.0", "v0.1.0-9-gfff", "v0.1.0-10-gabc", "v0.1.0-10-gabc-dirty", "v0.1.1"} {
		version := strings.TrimSpace(run(t, checkout, "packaging/version.sh", description))
		Same(t, run(t, checkout, "dpkg", "--compare-versions", earlier, "lt", version), "")
		earlier = version
	}
}

// compiles skips the tests that compile the whole product again.
func compiles(t *testing.T) {
	if os.Getenv("TEMBLOR_TEST_BUILDS") == "" {
		t.Skip("`make test-packages` runs this")
	}
}

func TestIntegrationInstallFromAClone(t *testing.T) {
	compiles(t)
	need(t, "git", "make")
	h := NewHome(t)
	origin, err := filepath.Abs(checkout)
	Must(t, err)
	run(t, h.Dir, "git", "clone", "--quiet", "file://"+origin, "clone")
	run(t, h.Path("clone"), "make", "install", "PREFIX=/opt/temblor", "DESTDIR="+h.Dir)
	Must(t, os.RemoveAll(h.Path("clone")))
	runsTheSample(t, h.Path("opt/temblor"))
	Contains(t, h.Read("opt/temblor/lib/systemd/system/temblor.service"), "ExecStart=/opt/temblor/bin/temblor")
}

func TestIntegrationARM64(t *testing.T) {
	compiles(t)
	need(t, "qemu-aarch64", "dpkg-deb")
	dist := t.TempDir()
	pack(t, dist, "ARCHES=arm64", "FORMATS=deb")
	shell(t, dist, "dpkg-deb -x *_arm64.deb root")
	runsTheSample(t, dist+"/root/usr", "qemu-aarch64")
}
