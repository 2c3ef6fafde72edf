package brokers

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	. "temblor/agent/apptest"
)

// broker is a real NATS server, in the test's own process.
type broker struct {
	*server.Server
	t       testing.TB
	options server.Options
}

func newBroker(t testing.TB, options server.Options) *broker {
	t.Helper()
	options.Host, options.Port, options.NoSigs, options.StoreDir = "127.0.0.1", server.RANDOM_PORT, true, t.TempDir()
	b := &broker{t: t, options: *options.Clone()}
	b.start()
	t.Cleanup(b.stop)
	return b
}

func (b *broker) start() {
	b.t.Helper()
	var err error
	b.Server, err = server.NewServer(b.options.Clone())
	Must(b.t, err)
	if b.Start(); !b.ReadyForConnections(Patience) {
		b.t.Fatal("the server did not start")
	}
	b.options.Port = b.Addr().(*net.TCPAddr).Port
}

func (b *broker) stop() {
	b.Shutdown()
	b.WaitForShutdown()
}

func (b *broker) connector(settings string, args ...any) string {
	return with("nats", `"url": "127.0.0.1:%d", %s`, b.options.Port, fmt.Sprintf(settings, args...))
}

func (b *broker) client() *nats.Conn {
	b.t.Helper()
	conn, err := nats.Connect(b.ClientURL(), nats.ReconnectWait(10*time.Millisecond))
	Must(b.t, err)
	b.t.Cleanup(conn.Close)
	return conn
}

func (b *broker) publish(subject, lines string) {
	b.t.Helper()
	conn := b.client()
	for line := range strings.Lines(lines) {
		Must(b.t, conn.Publish(subject, []byte(strings.TrimSpace(line))))
	}
	Must(b.t, conn.FlushTimeout(Patience))
}

// subscribed starts a flow, and waits until the server knows of one more subscriber to the subject.
func (b *broker) subscribed(subject, flow string, flags ...string) *Process {
	b.t.Helper()
	before := b.GlobalAccount().Interest(subject)
	agent := NewHome(b.t).Serve(flow, flags...)
	Eventually(b.t, "the subscription", func() bool { return b.GlobalAccount().Interest(subject) > before })
	return agent
}

// newStream returns a server with the stream S for the subjects in.*.
func newStream(t testing.TB) (*broker, jetstream.Stream) {
	t.Helper()
	b := newBroker(t, server.Options{JetStream: true})
	js, err := jetstream.New(b.client())
	Must(t, err)
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"in.*"}, MaxMsgSize: 1000})
	Must(t, err)
	return b, stream
}

func awaitConsumer(t *testing.T, stream jetstream.Stream, holds func(*jetstream.ConsumerInfo) bool) {
	t.Helper()
	Eventually(t, "the consumer's state", func() bool {
		consumer, err := stream.Consumer(t.Context(), "temblor_main_source")
		return err == nil && holds(consumer.CachedInfo())
	})
}

func TestNATSAnswersRequestsWithMetadata(t *testing.T) {
	t.Parallel()
	b := newBroker(t, server.Options{})
	query := scripted(`let $nats.publish = {"subject": $nats.reply, "headers": {"Echo": $nats.headers.Tag, "One": "1"}}; [event, $nats.subject]`)
	b.subscribed("ask.me", Relay(b.connector(`"subject": "ask.*"`), query, Stdout, `connect /pipeline/job to /connector/source;`))
	answer, err := b.client().RequestMsg(&nats.Msg{Subject: "ask.me", Data: []byte("7"), Header: nats.Header{"Tag": {"a", "b"}}}, Patience)
	Must(t, err)
	Same(t, fmt.Sprint(string(answer.Data), answer.Header), `[7,"ask.me"]map[Echo:[a b] One:[1]]`)
}

func TestNATSQueueGroupSharesMessages(t *testing.T) {
	t.Parallel()
	b := newBroker(t, server.Options{})
	flow := Relay(b.connector(`"subjects": ["a", "b"], "queue": "q"`), Passthrough, Stdout)
	first, second := b.subscribed("b", flow), b.subscribed("b", flow)
	b.publish("a", Numbered(0, 500))
	b.publish("b", Numbered(500, 1000))
	// What the server has sent is not lost by stopping at once.
	both := first.Stop().Stdout + second.Stop().Stdout
	if len(distinct(both)) != 1000 || strings.Count(both, "\n") != 1000 || first.Stdout.Count() == 0 || second.Stdout.Count() == 0 {
		t.Errorf("the members got %d and %d", first.Stdout.Count(), second.Stdout.Count())
	}
}

func TestCoreNATSCountsWhatItDrops(t *testing.T) {
	t.Parallel()
	const sent = 5000
	b, collector := newBroker(t, server.Options{}), NewCollector(t)
	agent := b.subscribed("a", Relay(b.connector(`"subject": "a"`), Passthrough, collector.Sink(), watching("dropped")), "--memory-budget", "1MiB", "--max-event-size", "64KiB")
	b.publish("a", strings.Repeat(`"`+strings.Repeat("x", 1000)+"\"\n", sent))
	agent.AwaitLog("dropped and counted")
	collector.Listen()
	Eventually(t, "each message to be delivered or counted", func() bool { return latest(t, agent) == fmt.Sprint(sent-collector.Count()) })
}

func TestJetStreamAcknowledgesOnlyWhatWasDelivered(t *testing.T) {
	t.Parallel()
	b, stream := newStream(t)
	collector := NewCollector(t)
	b.publish("in.a", Numbered(0, 300))
	flow := Relay(b.connector(`"jetstream": true, "subject": "in.*", "ack_wait": "1500ms"`), Passthrough, collector.Sink())
	agent := NewHome(t).Serve(flow)
	awaitConsumer(t, stream, func(c *jetstream.ConsumerInfo) bool { return c.NumAckPending == 300 })
	time.Sleep(2 * time.Second) // longer than the server waits for a message that is not kept alive
	awaitConsumer(t, stream, func(c *jetstream.ConsumerInfo) bool { return c.NumAckPending == 300 && c.Delivered.Consumer == 300 })
	agent.Kill()
	collector.Listen()
	agent = NewHome(t).Serve(flow)
	awaitAll(t, collector, Numbered(0, 300))
	agent.Stop()
	awaitConsumer(t, stream, func(c *jetstream.ConsumerInfo) bool { return c.NumAckPending == 0 && c.AckFloor.Stream == 300 })
}

func TestJetStreamSendsAgainWhatFailed(t *testing.T) {
	t.Parallel()
	b, stream := newStream(t)
	b.publish("in.a", Numbered(0, 10))
	agent := failingOnce(t, b.connector(`"jetstream": true, "stream": "S", "ack_wait": "1h"`))
	awaitConsumer(t, stream, func(c *jetstream.ConsumerInfo) bool { return c.AckFloor.Stream == 10 })
	if printed := agent.Stop().Stdout; strings.Count(printed, Numbered(5, 6)) != 2 {
		t.Errorf("the failed event was not sent again:\n%s", printed)
	}
}

func TestJetStreamRespectsAnOperatorsConsumer(t *testing.T) {
	t.Parallel()
	b, stream := newStream(t)
	b.publish("in.a", Numbered(0, 100))
	reading := func(c jetstream.ConsumerConfig) *Process {
		_, err := stream.CreateConsumer(t.Context(), c)
		Must(t, err)
		return NewHome(t).Serve(Relay(b.connector(`"jetstream": true, "stream": "S", "durable": %q`, c.Durable), Passthrough, Stdout))
	}
	limited := reading(jetstream.ConsumerConfig{Durable: "limited", MaxRequestBatch: 7, MaxRequestMaxBytes: 500, MaxRequestExpires: time.Second})
	awaitAll(t, &limited.Stdout, Numbered(0, 100))
	reading(jetstream.ConsumerConfig{Durable: "lossy", AckPolicy: jetstream.AckNonePolicy}).AwaitLog("cannot read.*explicit ack policy")
}

func TestJetStreamSurvivesARestartOfTheServer(t *testing.T) {
	t.Parallel()
	b, _ := newStream(t)
	reader := NewHome(t).Serve(Relay(b.connector(`"jetstream": true, "subject": "in.*"`), Passthrough, Stdout))
	writer := feed(t, Passthrough, b.connector(`"jetstream": true, "subject": "in.a"`), Numbered(0, 10000))
	reader.Stdout.AwaitLines(t, 10000)
	Same(t, reader.Stdout.String(), Numbered(0, 10000))
	b.stop()
	Send(t, writer.Dial("source"), Numbered(10000, 11000))
	writer.AwaitLog("cannot deliver")
	reader.AwaitLog("cannot read")
	b.start()
	awaitAll(t, &reader.Stdout, Numbered(0, 11000))
	reader.AwaitLog("reading again")
}

func TestJetStreamRejectsBadMessagesAlone(t *testing.T) {
	t.Parallel()
	b, _ := newStream(t)
	line := func(n int, publish string) string {
		return fmt.Sprintf(`{"n":%d,"meta":{"nats":{"publish":%s}}}`+"\n", n, publish)
	}
	writer := feed(t, addressed("nats"), b.connector(`"jetstream": true, "subject": "in.a"`), line(0, `{}`)+line(1, `{"subject": "nowhere"}`)+
		line(2, `{"subject": "a b"}`)+line(3, `{"headers": {"Pad": "`+strings.Repeat("x", 2000)+`"}}`)+line(4, `{"subject": "in.b"}`))
	Contains(t, strings.Join(writer.Stdout.AwaitLines(t, 3), "\n"), "subject nowhere", "no spaces", "exceeds maximum")
	reader := NewHome(t).Serve(Relay(b.connector(`"jetstream": true, "stream": "S"`), `select [event.n, $nats.subject, $nats.sequence] from in into out;`, Stdout))
	awaitAll(t, &reader.Stdout, `[0,"in.a",1]`+"\n"+`[4,"in.b",2]`+"\n")
}

func TestNATSOverTLSWithAPassword(t *testing.T) {
	t.Parallel()
	limited := &server.Permissions{Publish: &server.SubjectPermission{Allow: []string{"a"}}}
	b := newBroker(t, server.Options{TLSConfig: serverTLS(), TLSTimeout: 10, Users: []*server.User{{Username: "ann", Password: secret, Permissions: limited}}})
	as := func(password, subject string) string {
		return b.connector(`"tls": {"cafile": %q}, "username": "ann", "password": %q, "subject": %q`, authority(t), password, subject)
	}
	reader := b.subscribed("a", Relay(as(secret, "a"), Passthrough, Stdout))
	writer, forbidden := feed(t, Passthrough, as(secret, "a"), Numbered(0, 10)), feed(t, Passthrough, as(secret, "b"), Numbered(0, 1))
	impostor := NewHome(t).Serve(Relay(as(secret+"?", "a"), Passthrough, Stdout))
	awaitAll(t, &reader.Stdout, Numbered(0, 10))
	impostor.AwaitLog("(?i)cannot read.*authorization")
	forbidden.AwaitLog("(?i)cannot deliver.*permissions")
	for _, agent := range []*Process{reader, writer, impostor} {
		stopDiscreet(t, agent)
	}
}

func TestNATSWithAToken(t *testing.T) {
	t.Parallel()
	b := newBroker(t, server.Options{Authorization: secret})
	both := b.connector(`"token": %q, "subject": "a"`, secret)
	reader := b.subscribed("a", Relay(both, Passthrough, Stdout))
	feed(t, Passthrough, both, Numbered(0, 10))
	awaitAll(t, &reader.Stdout, Numbered(0, 10))
	stopDiscreet(t, reader)
}

func TestNATSWithACredentialsFile(t *testing.T) {
	t.Parallel()
	newKey := func(role nkeys.PrefixByte) (nkeys.KeyPair, string) {
		pair, err := nkeys.CreatePair(role)
		Must(t, err)
		public, err := pair.PublicKey()
		Must(t, err)
		return pair, public
	}
	operator, operatorID := newKey(nkeys.PrefixByteOperator)
	account, accountID := newKey(nkeys.PrefixByteAccount)
	stranger, _ := newKey(nkeys.PrefixByteAccount)
	accountJWT, err := jwt.NewAccountClaims(accountID).Encode(operator)
	Must(t, err)
	accounts := new(server.MemAccResolver)
	Must(t, accounts.Store(accountID, accountJWT))
	b := newBroker(t, server.Options{TrustedKeys: []string{operatorID}, AccountResolver: accounts})

	user, userID := newKey(nkeys.PrefixByteUser)
	seed, err := user.Seed()
	Must(t, err)
	home := NewHome(t)
	issue := func(name string, issuer nkeys.KeyPair) (connector string) {
		userJWT, err := jwt.NewUserClaims(userID).Encode(issuer)
		Must(t, err)
		file, err := jwt.FormatUserConfig(userJWT, seed)
		Must(t, err)
		home.Write(name, string(file))
		return b.connector(`"credentials": %q, "subject": "a"`, home.Path(name))
	}
	refused := issue("renewed.creds", stranger)
	reader, writer := NewHome(t).Serve(Relay(issue("good.creds", account), Passthrough, Stdout)), feed(t, Passthrough, refused, Numbered(0, 10))
	impostor := NewHome(t).Serve(Relay(issue("bad.creds", stranger), Passthrough, Stdout))
	impostor.AwaitLog("(?i)cannot read.*authorization")
	writer.AwaitLog("(?i)cannot deliver.*authorization")
	joined, err := b.LookupAccount(accountID)
	Must(t, err)
	Eventually(t, "the subscription", func() bool { return joined.Interest("a") > 0 })
	issue("renewed.creds", account) // the file is read at each attempt
	awaitAll(t, &reader.Stdout, Numbered(0, 10))
	for _, agent := range []*Process{reader, writer, impostor} {
		if r := agent.Stop(); strings.Contains(r.Stdout+r.Stderr, string(seed)) {
			t.Errorf("the seed is shown:\n%s%s", r.Stdout, r.Stderr)
		}
	}
}
