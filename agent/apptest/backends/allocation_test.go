package backends

import (
	"testing"

	. "temblor/agent/apptest"
	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/egress/elastic"
	"temblor/egress/influxdb"
	"temblor/egress/loki"
	"temblor/egress/prometheus"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

func TestWorkersDoNotAllocate(t *testing.T) {
	const (
		payload = `{"measurement":"net.io","tags":{"if-name":"eth0","cpu":3},"fields":{"value":1,"bytes":2.5},"at":"2027-01-02T03:04:05.5+01:00"}`
		meta    = `{"correlation":[1],"elastic":{"action":"update","_id":7,"_index":"i"},"loki":{"labels":{"pod.name":"é","n":1}}}`
	)
	limits := codec.DefaultLimits()
	parse := func(text string) value.Value {
		v, err := json.Parse(text, nil, limits)
		Must(t, err)
		return v
	}
	for settings, kind := range map[string]connector.Type{
		`{"nodes":["127.0.0.1:1"]}`:                          elastic.ElasticType(),
		`{"url":"127.0.0.1:1","database":"d"}`:               influxdb.InfluxDBType(),
		`{"url":"127.0.0.1:1","labels":{"job":"j"}}`:         loki.LokiType(),
		`{"url":"127.0.0.1:1","timestamp_field":"at"}`:       loki.LokiType(),
		`{"url":"127.0.0.1:1","batch":{"max_events":10000}}`: prometheus.RemoteWriteType(),
	} {
		made, err := kind.New(parse(settings), &connector.Env{Limits: limits, Reads: true})
		Must(t, err)
		addresser, ctx, e := made.NewAddresser(), &event.Context{Arena: new(value.Arena)}, &event.Event{Value: parse(payload), Meta: parse(meta)}
		var buffer []byte
		allocations := testing.AllocsPerRun(100, func() {
			ctx.Arena.Reset()
			buffer, err = addresser.Address(buffer[:0], "in", ctx, e)
			if picker, picks := addresser.(connector.EncoderPicker); picks && err == nil {
				buffer, err = picker.Encoder().Encode(buffer, e.Value)
			}
			Must(t, err)
		})
		if allocations > 0 {
			t.Errorf("%s with %s: %v allocations an event", kind.Name, settings, allocations)
		}
	}
}
