package cluster_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"temblor/agent/station/cluster/brokertest"
	"temblor/agent/station/task"
)

const eventSize = 500

// noise returns events that no compression could shrink by much.
func noise(events int) []byte {
	random := make([]byte, events*eventSize*3/4)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	return base64.StdEncoding.AppendEncode(nil, random)
}

// logs returns access logs as JSON, each with random ids, numbers and a query of its own.
func logs(events int) (all []byte) {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	for i := range events {
		line := fmt.Appendf(nil, `{"time":%d,"level":%q,"host":"web-%d","trace_id":"%016x%016x","span_id":"%016x",`+
			`"client":{"ip":"10.%d.%d.%d","user":%d,"agent":%q},"kubernetes":{"namespace":"shop","pod":"%s-%d"},`+
			`"response":{"status":%s,"bytes":%d,"seconds":%.6f},"request":{"method":%q,"path":"/api/%s/%d","query":"`,
			1_700_000_000_000_000_000+i*1_000_000+r.IntN(1_000_000), pick("info", "warn"), r.IntN(50), r.Uint64(), r.Uint64(), r.Uint64(),
			r.IntN(256), r.IntN(256), r.IntN(256), r.IntN(1_000_000), pick("curl/8.5.0", "Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0"),
			pick("cart", "search", "checkout"), r.IntN(20), pick("200", "304", "404"), r.IntN(100_000), r.Float64(),
			pick("GET", "POST"), pick("orders", "items", "users"), r.IntN(1_000_000))
		for len(line) < eventSize {
			line = fmt.Appendf(line, "%s=%d&", pick("page", "category", "session", "campaign"), r.IntN(10_000))
		}
		all = append(append(all, line[:eventSize-3]...), `"}}`...)
	}
	return all
}

// firehose is a source, one nats pipe, and a sink.
type firehose struct {
	toy
	events       []byte
	unread, owed atomic.Int64
	due, done    chan struct{}
}

type firehoseEnd struct {
	*firehose
	task.Runner
	source bool
}

func (f *firehose) Start(number, _ int, _ string, _ iter.Seq[[]byte]) (task.Runner, error) {
	return firehoseEnd{firehose: f, source: number == 0}, nil
}

func (firehoseEnd) Close() {}

func (e firehoseEnd) Due() <-chan struct{} {
	if e.source {
		return e.due
	}
	return nil
}

func (e firehoseEnd) Step(_ context.Context, in []task.Packet) (result task.Result, err error) {
	if e.source {
		n := min(e.unread.Load(), int64(len(e.events)/eventSize))
		for data := range slices.Chunk(e.events[:n*eventSize], 500*eventSize) {
			result.Packets = append(result.Packets, task.Packet{Events: len(data) / eventSize, Data: data})
		}
		if e.unread.Add(-n) > 0 {
			e.due <- struct{}{}
		}
	}
	for _, p := range in {
		if e.owed.Add(-int64(p.Events)) == 0 {
			result.Settle = func(bool) { close(e.done) }
		}
	}
	return result, nil
}

// BenchmarkPipe moves 500-byte events through a nats pipe, and through plain JetStream with one event
// a message. Both sides store on disk, keep a few MiB under way, and remove what is consumed.
func BenchmarkPipe(b *testing.B) {
	for _, server := range []struct {
		name     string
		count    int
		settings string
	}{{"one", 1, ""}, {"synced", 1, "sync_interval: always"}, {"three", 3, ""}} {
		for _, events := range []struct {
			name string
			data []byte
		}{{"logs", logs(16000)}, {"noise", noise(16000)}} {
			b.Run(server.name+"/"+events.name+"/pipe", func(b *testing.B) {
				piped(b, brokertest.StartNATS(b, server.count, "", server.settings).URL(), events.data)
			})
			b.Run(server.name+"/"+events.name+"/plain", func(b *testing.B) {
				plain(b, brokertest.StartNATS(b, server.count, "", server.settings).URL(), server.count, events.data)
			})
		}
	}
}

func piped(b *testing.B, url string, events []byte) {
	f := &firehose{events: events, due: make(chan struct{}, 1), done: make(chan struct{})}
	f.plan = task.Plan{Tasks: []task.Task{{Partitions: 1, Reads: true}, {Partitions: 1}}, Pipes: []task.Pipe{pipe(0, 1)}}
	rigOn(b, dial(b, url), f, 0).join("a")
	f.unread.Store(int64(b.N))
	f.owed.Store(int64(b.N))
	b.SetBytes(eventSize)
	b.ResetTimer()
	f.due <- struct{}{}
	<-f.done
	b.StopTimer()
}

func plain(b *testing.B, url string, replicas int, events []byte) {
	must(b, dial(b, url).CreateBucket(b.Context(), "ready", false)) // waits for the cluster to form
	nc, err := nats.Connect(url)
	must(b, err)
	defer nc.Close()
	js, err := jetstream.New(nc, jetstream.WithPublishAsyncMaxPending(4000))
	must(b, err)
	stream, err := js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "plain", Replicas: replicas, Retention: jetstream.WorkQueuePolicy})
	must(b, err)
	consumer, err := stream.CreateConsumer(b.Context(), jetstream.ConsumerConfig{Durable: "plain", MaxAckPending: 16000})
	must(b, err)
	owed, done := b.N, make(chan struct{})
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		_ = m.Ack()
		if owed--; owed == 0 {
			close(done)
		}
	}, jetstream.PullMaxMessages(4000))
	must(b, err)
	defer consuming.Stop()
	b.SetBytes(eventSize)
	b.ResetTimer()
	for i := range b.N {
		_, err := js.PublishAsync("plain", events[i*eventSize%len(events):][:eventSize], jetstream.WithStallWait(patience))
		must(b, err)
	}
	<-done
	b.StopTimer()
}

// BenchmarkCommit is one step that adds a hundred keys to a state that has few, or a million.
func BenchmarkCommit(b *testing.B) {
	for _, keys := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint("keys=", keys), func(b *testing.B) {
			due, committed, next, adding := make(chan struct{}), make(chan bool), 0, keys
			program := chain(behaviour{due: due, read: func(r *run) func(bool) {
				for range adding {
					r.add(fmt.Sprint("https://example.org/page/", next))
					next++
				}
				return func(ok bool) { committed <- ok }
			}})
			program.plan.Tasks[0].Reads = true
			rigOn(b, embed(b), program, 0).join("a")
			step := func() {
				if due <- (struct{}{}); !<-committed {
					b.Fatal("the commit failed")
				}
			}
			step()
			adding = 100
			step()
			for b.Loop() {
				step()
			}
		})
	}
}
