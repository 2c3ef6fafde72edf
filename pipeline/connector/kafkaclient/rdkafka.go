package kafkaclient

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"temblor/codec/config"
	"temblor/codec/value"
	"temblor/pipeline/connector/endpoint"
)

// Options is the `rdkafka_options` setting.
type Options []option

type option struct {
	name, text string
	// secret holds the credentials, in place of text.
	secret endpoint.Secret
	// under leads to `rdkafka_options`, if that is not at the top of the configuration.
	under []string
}

// Bind implements config.Binder.
func (o *Options) Bind(v value.Value) error {
	if v.Record() == nil {
		return config.Expected("a record", v)
	}
	*o = nil
	for _, field := range v.Record().Fields() {
		made := option{name: strings.Clone(field.Key)}
		var err error
		switch kind := field.Value.Kind(); {
		case made.name == "sasl.username" || made.name == "sasl.password":
			err = made.secret.Bind(field.Value)
		case kind == value.KindString:
			made.text = strings.Clone(field.Value.Str())
		case kind == value.KindInt:
			made.text = strconv.FormatInt(field.Value.Int(), 10)
		case kind == value.KindBool:
			made.text = strconv.FormatBool(field.Value.Bool())
		default:
			err = config.Expected("a string, an integer or a boolean", field.Value)
		}
		if err != nil {
			return config.Under(err, made.name)
		}
		*o = append(*o, made)
	}
	return nil
}

// Under returns the options with their errors placed below the given keys.
func (o Options) Under(keys ...string) Options {
	o = slices.Clone(o)
	for i := range o {
		o[i].under = keys
	}
	return o
}

// Text returns the last value given for an option, in lower case, or "". Settings.Plan checks it.
func (o Options) Text(name string) (text string) {
	for _, each := range o {
		if each.name == name {
			text = strings.ToLower(each.text)
		}
	}
	return text
}

// Duration returns an option that is in milliseconds, or otherwise if it was not given.
func (o Options) Duration(name string, otherwise time.Duration) time.Duration {
	if n, err := strconv.Atoi(o.Text(name)); err == nil {
		return time.Duration(n) * time.Millisecond
	}
	return otherwise
}

// CRC32 returns the partitioner that librdkafka has by default.
func CRC32() kgo.Partitioner { return kgo.StickyKeyPartitioner(kgo.SaramaHasher(crc32.ChecksumIEEE)) }

func (p *Plan) translate(o option) (err error) {
	lower := strings.ToLower(o.text)
	switch o.name {
	case "bootstrap.servers", "metadata.broker.list":
		return errors.New("name the brokers in `brokers`")
	case "group.id":
		return errors.New("name the group in `group_id`")
	case "security.protocol":
		p.protocol = lower
		return config.OneOf("protocol", lower, "plaintext", "ssl", "sasl_plaintext", "sasl_ssl")
	case "ssl.ca.location":
		p.tls.CAFile = o.text
	case "ssl.certificate.location":
		p.tls.Cert = o.text
	case "ssl.key.location":
		p.tls.Key = o.text
	case "enable.ssl.certificate.verification":
		p.tls.SkipVerify = lower == "false"
		return config.OneOf("value", lower, "true", "false")
	case "ssl.endpoint.identification.algorithm":
		if lower != "https" {
			return errors.New("the broker's name is always verified; `tls.domain` says which name to expect")
		}
	case "sasl.mechanism", "sasl.mechanisms":
		p.sasl.Mechanism = o.text
		return checkMechanism(o.text)
	case "sasl.username":
		p.sasl.Username = o.secret
	case "sasl.password":
		p.sasl.Password = o.secret
	case "acks", "request.required.acks":
		if lower != "all" && lower != "-1" {
			return errors.New("it is always `all`: with less, a broker's failure loses what was acknowledged")
		}
	case "client.id":
		p.Options = append(p.Options, kgo.ClientID(o.text))
	case "client.rack":
		p.Options = append(p.Options, kgo.Rack(o.text))
	case "group.instance.id":
		p.Options = append(p.Options, kgo.InstanceID(o.text))
	case "partition.assignment.strategy":
		return p.balancers(lower)
	default:
		return p.translatePlain(o.name, lower)
	}
	return nil
}

func (p *Plan) translatePlain(name, text string) error {
	if choices := choicesOf(name); choices != nil {
		var names []string
		for _, c := range choices {
			if names = append(names, c.name); c.name == text && c.option != nil {
				p.Options = append(p.Options, c.option)
			}
		}
		return config.OneOf("value", text, names...)
	}
	if numeric, known := numberOption(name); known {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || n < 0 {
			return fmt.Errorf("it must be a number from 0 to %d", math.MaxInt32)
		}
		if numeric != nil {
			p.Options = append(p.Options, numeric(int32(n)))
		}
		return nil
	}
	if immaterial(name) {
		return nil
	}
	return &config.Error{AtKey: true, Message: "this option is not supported", Hint: "remove it; ignoring it could change what happens to the data"}
}

type choice struct {
	name   string
	option kgo.Opt // nil for what franz-go does anyway
}

func choicesOf(name string) []choice {
	switch name {
	case "auto.offset.reset":
		from := func(name string, at kgo.Offset) choice { return choice{name, kgo.ConsumeResetOffset(at)} }
		start, end := kgo.NewOffset().AtStart(), kgo.NewOffset().AtEnd()
		return []choice{
			from("earliest", start), from("smallest", start), from("beginning", start),
			from("latest", end), from("largest", end), from("end", end), from("error", kgo.NewOffset().AtCommitted()),
		}
	case "compression.codec", "compression.type":
		with := func(name string, c kgo.CompressionCodec) choice { return choice{name, kgo.ProducerBatchCompression(c)} }
		return []choice{
			with("none", kgo.NoCompression()), with("gzip", kgo.GzipCompression()), with("snappy", kgo.SnappyCompression()),
			with("lz4", kgo.Lz4Compression()), with("zstd", kgo.ZstdCompression()),
		}
	case "isolation.level":
		return []choice{{"read_committed", kgo.FetchIsolationLevel(kgo.ReadCommitted())}, {"read_uncommitted", kgo.FetchIsolationLevel(kgo.ReadUncommitted())}}
	case "enable.idempotence":
		return []choice{{"true", nil}, {"false", kgo.DisableIdempotentWrite()}}
	case "allow.auto.create.topics":
		return []choice{{"true", kgo.AllowAutoTopicCreation()}, {"false", nil}}
	case "partitioner":
		crc := kgo.RecordPartitioner(CRC32())
		return []choice{{"consistent", crc}, {"consistent_random", crc}, {"murmur2", nil}, {"murmur2_random", nil}}
	default:
		return nil
	}
}

// numberOption returns how to make a numeric option. It is nil for one that a connector reads by Options.Duration.
func numberOption(name string) (build func(n int32) kgo.Opt, known bool) {
	ms := func(n int32) time.Duration { return time.Duration(n) * time.Millisecond }
	build, known = map[string]func(n int32) kgo.Opt{
		"auto.commit.interval.ms":            nil,
		"linger.ms":                          nil,
		"queue.buffering.max.ms":             nil,
		"message.max.bytes":                  func(n int32) kgo.Opt { return kgo.ProducerBatchMaxBytes(n) },
		"fetch.max.bytes":                    func(n int32) kgo.Opt { return kgo.FetchMaxBytes(n) },
		"fetch.min.bytes":                    func(n int32) kgo.Opt { return kgo.FetchMinBytes(n) },
		"max.partition.fetch.bytes":          func(n int32) kgo.Opt { return kgo.FetchMaxPartitionBytes(n) },
		"fetch.message.max.bytes":            func(n int32) kgo.Opt { return kgo.FetchMaxPartitionBytes(n) },
		"receive.message.max.bytes":          func(n int32) kgo.Opt { return kgo.BrokerMaxReadBytes(n) },
		"fetch.wait.max.ms":                  func(n int32) kgo.Opt { return kgo.FetchMaxWait(ms(n)) },
		"session.timeout.ms":                 func(n int32) kgo.Opt { return kgo.SessionTimeout(ms(n)) },
		"heartbeat.interval.ms":              func(n int32) kgo.Opt { return kgo.HeartbeatInterval(ms(n)) },
		"max.poll.interval.ms":               func(n int32) kgo.Opt { return kgo.RebalanceTimeout(ms(n)) },
		"request.timeout.ms":                 func(n int32) kgo.Opt { return kgo.ProduceRequestTimeout(ms(n)) },
		"socket.timeout.ms":                  func(n int32) kgo.Opt { return kgo.RequestTimeoutOverhead(ms(n)) },
		"socket.connection.setup.timeout.ms": func(n int32) kgo.Opt { return kgo.DialTimeout(ms(n)) },
		"metadata.max.age.ms":                func(n int32) kgo.Opt { return kgo.MetadataMaxAge(ms(n)) },
		"topic.metadata.refresh.interval.ms": func(n int32) kgo.Opt { return kgo.MetadataMaxAge(ms(n)) },
	}[name]
	return build, known
}

// immaterial reports whether an option only tunes librdkafka's workings, or only permits a loss
// that does not happen here: offsets are committed on delivery, and records are retried for ever.
func immaterial(name string) bool {
	switch name {
	case "debug", "log_level", "log.connection.close", "statistics.interval.ms", "api.version.request", "broker.address.family",
		"socket.keepalive.enable", "socket.nagle.disable", "socket.send.buffer.bytes", "socket.receive.buffer.bytes", "connections.max.idle.ms",
		"reconnect.backoff.ms", "reconnect.backoff.max.ms", "retry.backoff.ms", "retry.backoff.max.ms", "fetch.error.backoff.ms",
		"enable.auto.commit", "enable.auto.offset.store", "enable.partition.eof", "check.crcs", "queued.min.messages", "queued.max.messages.kbytes",
		"queue.buffering.max.messages", "queue.buffering.max.kbytes", "batch.num.messages", "batch.size", "compression.level",
		"max.in.flight", "max.in.flight.requests.per.connection", "retries", "message.send.max.retries", "message.timeout.ms", "delivery.timeout.ms":
		return true
	}
	return false
}

func (p *Plan) balancers(list string) error {
	var balancers []kgo.GroupBalancer
	for name := range strings.SplitSeq(list, ",") {
		switch name = strings.TrimSpace(name); name {
		case "range":
			balancers = append(balancers, kgo.RangeBalancer())
		case "roundrobin":
			balancers = append(balancers, kgo.RoundRobinBalancer())
		case "cooperative-sticky":
			balancers = append(balancers, kgo.CooperativeStickyBalancer())
		default:
			return config.OneOf("strategy", name, "range", "roundrobin", "cooperative-sticky")
		}
	}
	p.Options = append(p.Options, kgo.Balancers(balancers...))
	return nil
}
