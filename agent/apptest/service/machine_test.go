//go:build integration

package service_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "temblor/agent/apptest"
)

// checkout is the top of the repository.
const checkout = "../../.."

func need(t *testing.T, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skipf("%s is not installed", tool)
		}
	}
}

// run returns a command's output, or ends the test.
func run(t *testing.T, dir string, words ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", words, err, output)
	}
	return string(output)
}

// pack packs the binary under test into dist. settings are further ones for make.
func pack(t *testing.T, dist string, settings ...string) {
	t.Helper()
	need(t, "make")
	run(t, checkout, append([]string{"make", "packages", "ARCHES=" + hostArch(t), "DIST=" + dist, "BINARY=" + Binary()}, settings...)...)
}

func hostArch(t *testing.T) string { return strings.TrimSpace(run(t, ".", "go", "env", "GOHOSTARCH")) }

// machine is a real systemd on a throwaway overlay of this one. The home is its /share.
type machine struct {
	*Home
	t    *testing.T
	init string // its first process's id, as seen from here
}

func boot(t *testing.T) *machine {
	need(t, "unshare", "nsenter", "findmnt", "/lib/systemd/systemd", "dpkg")
	if exec.Command("unshare", "--mount", "--pid", "--net", "--cgroup", "--fork", "true").Run() != nil {
		t.Skip("booting systemd needs root, and leave to make namespaces")
	}
	scratch, cgroup := t.TempDir(), newCgroup(t)
	m := &machine{Home: NewHome(t), t: t}
	Must(t, os.Chmod(m.Dir, 0o755))
	Must(t, os.Symlink(m.Dir, filepath.Join(scratch, "share")))

	var console Text
	cmd := exec.Command("testdata/boot.sh", scratch, cgroup)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &console, &console, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setsid: true}
	Must(t, cmd.Start())
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := m.try("journalctl -n 60 --no-pager")
			t.Logf("console:\n%s\njournal:\n%s", console.String(), journal)
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	Eventually(t, "systemd to start", func() bool {
		// systemd moves itself here, so nothing is ever run in a half-made machine.
		pids, _ := os.ReadFile(filepath.Join(cgroup, "init.scope", "cgroup.procs"))
		m.init, _, _ = strings.Cut(string(pids), "\n")
		return m.init != ""
	})
	m.await("systemctl start systemd-journald && systemctl is-active multi-user.target")
	m.do("systemd-tmpfiles --create --prefix /run/log systemd.conf") // gives the journal its group, as a boot does
	return m
}

// newCgroup makes a control group below this process's own.
func newCgroup(t *testing.T) string {
	mounts, _ := exec.Command("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET").Output()
	mount, _, _ := strings.Cut(string(mounts), "\n")
	groups, err := os.ReadFile("/proc/self/cgroup")
	Must(t, err)
	_, own, _ := strings.Cut(string(groups), "0::")
	if mount == "" {
		t.Skip("booting systemd needs cgroup2")
	}
	cgroup, err := os.MkdirTemp(filepath.Join(mount, strings.TrimSpace(own)), "temblor-test") //nolint:usetesting // not a temporary folder
	if err != nil {
		t.Skip("booting systemd needs a control group: ", err)
	}
	t.Cleanup(func() {
		Eventually(t, "the control group to empty", func() bool {
			var folders []string
			_ = filepath.WalkDir(cgroup, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					folders = append(folders, path)
				}
				return nil
			})
			for _, folder := range slices.Backward(folders) {
				_ = syscall.Rmdir(folder)
			}
			return len(folders) == 0
		})
	})
	return cgroup
}

// try runs a script as the machine's root.
func (m *machine) try(script string) (string, error) {
	cmd := exec.Command("nsenter", "--target", m.init, "--all", "--root", "--wd", "timeout", fmt.Sprint(Patience.Seconds()), "bash", "-ec", script)
	cmd.Env = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "LANG=C.UTF-8"}
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (m *machine) do(script string) string {
	m.t.Helper()
	output, err := m.try(script)
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return output
}

// await repeats a script until it succeeds.
func (m *machine) await(script string) {
	m.t.Helper()
	Eventually(m.t, script, func() bool {
		_, err := m.try(script + " || { sleep 0.1; false; }")
		return err == nil
	})
}

// put makes a file in the machine.
func (m *machine) put(path, content string) {
	m.t.Helper()
	m.Write("staged", content)
	m.do("install -D -m 644 /share/staged " + path)
}

// property returns one of the service's.
func (m *machine) property(name string) string {
	m.t.Helper()
	return m.do("systemctl show temblor --value -p " + name)
}
