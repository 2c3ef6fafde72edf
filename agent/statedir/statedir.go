// Package statedir finds and locks the folder for offsets, queues and dead letters.
package statedir

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Packaged is the state folder of the service that the packages install.
const Packaged = "/var/lib/temblor"

// Dir is the state folder. Nothing is created until it is locked.
type Dir struct {
	Path string
	// Chosen means that the operator named the folder.
	Chosen bool

	mu   sync.Mutex
	lock *os.File
}

// Find returns the folder that flag names or, if that is "", the environment.
func Find(flag string) *Dir {
	fromSystemd, _, _ := strings.Cut(os.Getenv("STATE_DIRECTORY"), ":")
	if path := cmp.Or(flag, os.Getenv("TEMBLOR_STATE_DIR"), fromSystemd); path != "" {
		return &Dir{Path: path, Chosen: true}
	}
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return &Dir{Path: filepath.Join(base, "temblor")}
	}
	if home, err := os.UserHomeDir(); err == nil {
		return &Dir{Path: filepath.Join(home, ".local", "state", "temblor")}
	}
	return &Dir{}
}

// Lock creates the folder, for its owner alone, and keeps other processes out until this one ends.
func (d *Dir) Lock() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lock != nil {
		return nil
	}
	if d.Path == "" {
		return errors.New("there is no home folder to keep state in; give --state-dir")
	}
	if err := d.take(); err != nil {
		return fmt.Errorf("cannot use the state folder %s: %w; give another with --state-dir", d.Path, err)
	}
	return nil
}

func (d *Dir) take() error {
	if err := os.MkdirAll(d.Path, 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(filepath.Join(d.Path, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = errors.New("another temblor is using it")
	}
	if err != nil {
		_ = lock.Close()
		return err
	}
	d.lock = lock
	// A folder that holds other things, such as /tmp, is not ours to close; what is below it is private anyway.
	if entries, _ := os.ReadDir(d.Path); len(entries) == 1 {
		if err := os.Chmod(d.Path, 0o700); !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}

// Connector locks the folder and returns the part of it that belongs to one connector.
func (d *Dir) Connector(flow, name string) (string, error) {
	if err := d.Lock(); err != nil {
		return "", err
	}
	path := filepath.Join(d.Path, "flows", component(flow), component(name))
	return path, os.MkdirAll(path, 0o700)
}

// DeadLetters returns where the dead letters are.
func (d *Dir) DeadLetters() string { return filepath.Join(d.Path, "dead-letters") }

// component makes a name from a flow, which may be any text, safe in a path.
func component(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }
