// Package contract holds every connector type to the same clauses, in an agent inside this process.
//
// A fixture gives a connector and its peer. Every event has a numbered mark in it, which is looked
// for in whatever comes out, so the clauses need not know any format. Each clause ends by checking
// that the agent holds no memory and has left no goroutine.
package contract

import (
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"temblor/agent"
	. "temblor/agent/apptest"
	"temblor/agent/reference"
)

func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(2) // each core can have a read under way, and the budget here is small
	m.Run()
}

type clause string

const (
	// Events pass once, the counters add up, and no descriptor is left open.
	start clause = "start"
	// A paused source yields nothing, and resumes without loss.
	pause clause = "pause"
	// A stalled sink holds the source within the budget, and nothing is lost.
	backpressure clause = "backpressure"
	// An acknowledging source offers again what failed, while it runs.
	fail clause = "fail"
	// What is undelivered at the end comes again after a restart, or else is a dead letter.
	ack clause = "ack"
	// Events pass again after the peer has been away.
	reconnect clause = "reconnect"
	// What was taken in is delivered at the end, and is not repeated after a restart.
	drain clause = "drain"
)

// exemptions say why clauses do not apply.
type exemptions map[clause]string

func except(why string, clauses ...clause) exemptions { return exemptions{}.and(why, clauses...) }

func (e exemptions) and(why string, clauses ...clause) exemptions {
	all := exemptions{}
	maps.Copy(all, e)
	for _, c := range clauses {
		all[c] = why
	}
	return all
}

// fixture is one type in one direction. A name such as "nats+jetstream" is a further mode of a type.
type fixture[P any] struct {
	name   string
	peer   func(*rig) P
	exempt exemptions
}

func TestEveryTypeHasAFixture(t *testing.T) {
	for _, each := range agent.Types() {
		role := reference.RoleOf(each.Name)
		reads := slices.ContainsFunc(sources(), func(f fixture[source]) bool { return f.name == each.Name })
		writes := slices.ContainsFunc(sinks(), func(f fixture[sink]) bool { return f.name == each.Name })
		if reads != (role != reference.Sink && role != reference.Answering) || writes != (role != reference.Source && role != reference.Replying) {
			t.Errorf("%s is documented as a %q; it has a fixture as a source: %v, as a sink: %v", each.Name, role, reads, writes)
		}
	}
}

func TestSources(t *testing.T) { hold(t, sources(), sourceClauses()) }
func TestSinks(t *testing.T)   { hold(t, sinks(), sinkClauses()) }

func hold[P any](t *testing.T, fixtures []fixture[P], clauses map[clause]func(*rig, P)) {
	check := func(t *testing.T, f fixture[P], c clause) {
		if why := f.exempt[c]; why != "" {
			t.Skip(why)
		}
		r := newRig(t)
		clauses[c](r, f.peer(r))
	}
	// Descriptors belong to the process, so the clause that counts them runs alone.
	for _, f := range fixtures {
		leavingNoDescriptors(t, f.name+"/"+string(start), func(t *testing.T) { check(t, f, start) })
	}
	// The others mostly wait, so more run at once than t.Parallel would allow.
	var running errgroup.Group
	running.SetLimit(8)
	for _, f := range fixtures {
		for _, c := range slices.Sorted(maps.Keys(clauses)) {
			if c != start {
				running.Go(func() error {
					t.Run(f.name+"/"+string(c), func(t *testing.T) { check(t, f, c) })
					return nil
				})
			}
		}
	}
	Must(t, running.Wait())
}

func leavingNoDescriptors(t *testing.T, name string, test func(*testing.T)) {
	// The collector would close a forgotten file.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	before := descriptors(t)
	t.Run(name, func(t *testing.T) {
		t.Cleanup(func() {
			awaitNone(t, "descriptors", func() []string {
				return slices.DeleteFunc(descriptors(t), func(d string) bool { return slices.Contains(before, d) })
			})
		})
		test(t)
	})
}

// descriptors leaves out the lock of a state folder, which lasts as long as the process.
func descriptors(t *testing.T) (open []string) {
	entries, err := os.ReadDir("/proc/self/fd")
	Must(t, err)
	for _, entry := range entries {
		if target, err := os.Readlink("/proc/self/fd/" + entry.Name()); err == nil && !strings.Contains(target, "/state/lock") {
			open = append(open, entry.Name()+" "+target)
		}
	}
	return open
}

func awaitNone(t *testing.T, what string, left func() []string) {
	t.Helper()
	for deadline := time.Now().Add(Patience / 4); len(left()) > 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s are left:\n%s", what, strings.Join(left(), "\n"))
		}
	}
}
