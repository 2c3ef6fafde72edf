package transport_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"temblor/agent/station/cluster/brokertest"
	"temblor/agent/station/transport"
	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, text string) value.Value {
	v, err := json.Parse(text, nil, codec.DefaultLimits())
	must(t, err)
	return v
}

func open(t *testing.T, name, settings, pipe string) transport.Transport {
	opened, err := transport.Open(name, parse(t, settings), transport.Pipe{Name: pipe, Partitions: 2})
	must(t, err)
	t.Cleanup(opened.Close)
	return opened
}

func put(t *testing.T, to transport.Transport, lane transport.Lane, payloads ...string) [][]byte {
	t.Helper()
	var all [][]byte
	for _, p := range payloads {
		all = append(all, []byte(p))
	}
	tickets, err := to.Put(t.Context(), lane, all)
	if err != nil || len(tickets) != len(payloads) {
		t.Errorf("got %d tickets for %d payloads: %v", len(tickets), len(payloads), err)
		return make([][]byte, len(payloads))
	}
	return tickets
}

func expect(t *testing.T, r transport.Reader, ticket []byte, want string) {
	t.Helper()
	if got, err := r.Get(t.Context(), ticket); err != nil || string(got) != want {
		t.Fatalf("got %.40q, %v; want %.40q", got, err, want)
	}
}

// contract is what the engine relies on. The two ends are apart, as on two stations.
func contract(t *testing.T, name, settings string) {
	pipe := "test." + rand.Text()
	sender, receiver := open(t, name, settings, pipe), open(t, name, settings, pipe)
	each := func(what string, check func(t *testing.T, lane transport.Lane, r transport.Reader)) {
		t.Run(what, func(t *testing.T) {
			lane := transport.Lane{Session: rand.Text(), Partition: 1}
			r := receiver.Read(lane)
			check(t, lane, r)
			r.Close()
			must(t, receiver.Drop(t.Context(), lane.Session))
			must(t, sender.Drop(t.Context(), lane.Session))
		})
	}
	each("any bytes up to the limit", func(t *testing.T, lane transport.Lane, r transport.Reader) {
		large := make([]byte, transport.MaxPayload)
		_, _ = rand.Read(large)
		payloads := []string{"\x00", string(large), "\xff\n", string(large[1:]), string(large[2:])}
		for i, ticket := range put(t, sender, lane, payloads...) {
			expect(t, r, ticket, payloads[i])
		}
	})
	each("payloads without a ticket are passed over, and tickets come in any order", func(t *testing.T, lane transport.Lane, r transport.Reader) {
		tickets := put(t, sender, lane, "orphan", "late", "orphan", "early")
		expect(t, r, tickets[3], "early")
		r.Done()
		expect(t, r, tickets[1], "late")
	})
	each("what is not done is there for the next reader", func(t *testing.T, lane transport.Lane, r transport.Reader) {
		tickets := put(t, sender, lane, "done", "in hand", "waiting")
		expect(t, r, tickets[0], "done")
		r.Done()
		for range 25 {
			expect(t, r, tickets[1], "in hand")
			r.Close()
			r = receiver.Read(lane)
		}
		defer r.Close()
		expect(t, r, tickets[2], "waiting")
	})
	each("lanes keep apart", func(t *testing.T, lane transport.Lane, r transport.Reader) {
		lanes := []transport.Lane{lane, {Session: lane.Session}, {Session: lane.Session + "x", Partition: 1}}
		tickets := make([][][]byte, len(lanes))
		var senders sync.WaitGroup
		for i, lane := range lanes {
			senders.Go(func() {
				for n := range 10 {
					tickets[i] = append(tickets[i], put(t, sender, lane, fmt.Sprint(i, n))...)
				}
			})
		}
		senders.Wait()
		for i, lane := range slices.Backward(lanes) {
			reader := receiver.Read(lane)
			for n, ticket := range tickets[i] {
				expect(t, reader, ticket, fmt.Sprint(i, n))
			}
			reader.Done()
			if reader.Close(); i == 2 {
				must(t, receiver.Drop(t.Context(), lane.Session))
			}
		}
	})
	each("a false ticket gets nothing", func(t *testing.T, lane transport.Lane, r transport.Reader) {
		ticket := put(t, sender, lane, "true")[0]
		brief, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		for _, forged := range [][]byte{nil, bytes.Repeat([]byte{0x7f}, len(ticket))} {
			if got, err := r.Get(brief, forged); err == nil {
				t.Errorf("got %q", got)
			}
		}
		expect(t, r, ticket, "true")
	})
	must(t, sender.Destroy(t.Context()))
	must(t, receiver.Destroy(t.Context()))
}

func kafkaAt(brokers string) string { return fmt.Sprintf(`{"brokers": %q}`, brokers) }

func TestNATS(t *testing.T)  { contract(t, "nats", "null") }
func TestKafka(t *testing.T) { contract(t, "kafka", kafkaAt(brokertest.StartKafka(t))) }

func TestRealKafka(t *testing.T) {
	brokers := os.Getenv("TEMBLOR_TEST_KAFKA")
	if brokers == "" {
		t.Skip("set TEMBLOR_TEST_KAFKA to the brokers of a cluster on which topics may be made")
	}
	contract(t, "kafka", kafkaAt(brokers))
}

func TestKafkaSeesThatItsLogWasReplaced(t *testing.T) {
	settings, lane := kafkaAt(brokertest.StartKafka(t)), transport.Lane{Session: "s"}
	first := open(t, "kafka", settings, "topic")
	tickets := put(t, first, lane, "one", "two", "three")
	must(t, first.Destroy(t.Context()))
	second := open(t, "kafka", settings, "topic")
	put(t, second, lane, "another")
	for _, ticket := range [][]byte{tickets[0], tickets[2]} {
		if got, err := second.Read(lane).Get(t.Context(), ticket); !errors.Is(err, transport.ErrLost) {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestABrokerThatIsDownIsAnErrorWithoutSecrets(t *testing.T) {
	address := brokertest.FreeAddress(t)
	for name, settings := range map[string]string{"kafka": kafkaAt(address), "amqp": `{"url": "amqp://me:hunter2@` + address + `/"}`} {
		brief, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		_, err := open(t, name, settings, "p").Put(brief, transport.Lane{Session: "s"}, [][]byte{{1}})
		if cancel(); err == nil || errors.Is(err, transport.ErrLost) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestValidate(t *testing.T) {
	for _, c := range []struct{ name, settings, fault string }{
		{"nats", `{}`, ""},
		{"local", `null`, ""},
		{"amqp", `{"url": "amqps://127.0.0.1/v", "tls": {"cafile": "absent"}, "username": "u", "password": {"env": "ABSENT"}}`, ""},
		{"kafak", `null`, "kafka"},
		{"nats", `{"url": "x"}`, "url"},
		{"kafka", `null`, "brokers"},
		{"kafka", `{"brokers": "127.0.0.1:1", "retention": "1s"}`, "retention"},
		{"amqp", `null`, "url"},
		{"amqp", `{"url": "http://127.0.0.1"}`, "amqp"},
		{"amqp", `{"url": "amqp://127.0.0.1", "tls": true}`, "tls"},
		{"amqp", `{"url": "amqp://127.0.0.1", "queue_type": "quorom"}`, "quorum"},
	} {
		err := transport.Validate(c.name, parse(t, c.settings))
		if (err == nil) != (c.fault == "") || !strings.Contains(fmt.Sprint(err), c.fault) {
			t.Errorf("%s %s: %v", c.name, c.settings, err)
		}
	}
}
