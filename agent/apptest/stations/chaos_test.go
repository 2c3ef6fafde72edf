package stations_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	. "temblor/agent/apptest"
	"temblor/agent/apptest/site"
	"temblor/agent/station/cluster/brokertest"
)

const chaosPages = 2000

// TestChaos crawls through one fault a run. The first run of each fault has the default lease and
// the nats transport; most later ones have a short lease, and go round the transports. A server is
// lost in four ways: it is killed or goes silent, and alone or with a station, as when a machine dies.
func TestChaos(t *testing.T) {
	t.Parallel()
	runs, err := strconv.Atoi(cmp.Or(os.Getenv("TEMBLOR_CHAOS_RUNS"), "3"))
	Must(t, err)
	faults := []string{"kill", "pause", "server"}
	transports := [][2]string{{"nats", "null"}}
	if runs > len(faults) {
		transports = append(transports, [2]string{"kafka", kafkaSettings(brokertest.StartKafka(t))})
	}
	if runs > 2*len(faults) && brokertest.HasRabbitMQ() {
		transports = append(transports, [2]string{"amqp", amqpSettings(brokertest.StartRabbitMQ(t))})
	}
	for seed := range runs {
		fault, transport, settings := faults[seed%len(faults)], transports[seed/len(faults)%len(transports)], ""
		if fault == "server" {
			fault = []string{"server", "silent-server", "machine", "silent-machine"}[seed/len(faults)%4]
		}
		if seed >= len(faults) && !strings.HasSuffix(fault, "machine") {
			settings = "lease: 2s"
		}
		t.Run(fmt.Sprint(seed, "-", fault, "-", transport[0]), func(t *testing.T) {
			t.Parallel()
			servers := brokertest.StartNATS(t, cmp.Or(map[string]int{"kill": 1, "pause": 1}[fault], 3), "")
			chaos(t, uint64(seed), fault, servers, startPair(t, servers.URL(), settings, transport[0], transport[1]))
		})
	}
}

func chaos(t *testing.T, seed uint64, fault string, servers *brokertest.NATS, p pair) {
	random, web := rand.New(rand.NewPCG(seed, 1)), site.Start(t, chaosPages, seed)
	names, victim := []string{"a", "b"}, random.IntN(2)
	station, survivor := p.stations[names[victim]], names[1-victim]
	var strike func()
	switch fault {
	case "pause":
		strike = func() { station.Signal(syscall.SIGSTOP) }
	case "kill":
		strike = station.Kill
	default:
		// Mostly it is the one that leads the flow's stream.
		server := (flowLeader(t, servers.URL()) + random.IntN(4)/3) % 3
		strike = func() {
			if strings.HasPrefix(fault, "silent") {
				servers.Freeze(server)
			} else {
				servers.Kill(server)
			}
			if strings.HasSuffix(fault, "machine") {
				station.Kill()
			}
		}
	}

	id := strings.TrimSpace(p.must("", "session", "open", "crawler"))
	session := func(command string) *Process { return p.Start(append([]string{"session", command, id}, p.flags...)...) }
	results := session("recv")
	p.must(web.Seed(), "session", "send", id)
	closing := session("close")
	for moment, began := random.IntN(chaosPages), time.Now(); len(web.Requests()) < moment; time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > Patience {
			t.Fatal("the crawl does not get going")
		}
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the victim is %s\n%s%s", names[victim], p.try("", "station", "list").Stdout, p.try("", "session", "show", id).Stdout)
		}
	})
	strike()
	struck, fetched := time.Now(), len(web.Requests())
	if !strings.HasSuffix(fault, "server") {
		Eventually(t, "the other station takes over", func() bool {
			time.Sleep(100 * time.Millisecond)
			return p.tasks()[survivor] >= p.all
		})
		t.Logf("failover took %.1f s", time.Since(struck).Seconds())
	}
	if fault == "pause" {
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		station.Signal(syscall.SIGCONT)
	}
	for _, client := range []*Process{closing, results} {
		if r := client.Wait(); r.Status != 0 {
			t.Fatalf("a client ended with status %d: %s", r.Status, r.Stderr)
		}
	}
	web.Check(t, results.Stdout.String())
	t.Logf("struck at page %d, and closed %.1f s later", fetched, time.Since(struck).Seconds())
}

// flowLeader returns the number of the server that leads the only flow's stream.
func flowLeader(t *testing.T, url string) int {
	nc, err := nats.Connect(url)
	Must(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	Must(t, err)
	leader := -1
	Eventually(t, "the flow's stream has a leader", func() bool {
		for info := range js.ListStreams(t.Context()).Info() {
			if info.Config.AllowAtomicPublish && info.Config.Replicas == 3 {
				_, _ = fmt.Sscanf(info.Cluster.Leader, "n%d", &leader)
			}
		}
		return leader >= 0
	})
	return leader
}
