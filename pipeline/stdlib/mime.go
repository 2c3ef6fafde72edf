package stdlib

import "temblor/codec/value"

func mimeModule() Module {
	table := func(name string, keysAndValues ...string) Constant {
		record := new(value.Arena).NewRecord(len(keysAndValues) / 2)
		for _, entry := range texts(keysAndValues...) {
			record.Set(entry.Name, entry.Value)
		}
		return Constant{Name: name, Value: value.Freeze(record.Value())}
	}
	const plain, octets = "text/plain", "application/octet-stream"
	// Tremor has AMY beside ANY, so programs may use it.
	return Module{Doc: "Media types, for the `mime_mapping` of the HTTP connectors.", Constants: append(texts("ANY", "*/*", "AMY", "*/*"),
		table("MIME_TO_CODEC", "application/json", "json", "application/msgpack", "msgpack", octets, "binary",
			"application/vnd.msgpack", "msgpack", "application/x-msgpack", "msgpack", "application/yaml", "yaml",
			"text/csv", "csv", "text/html", "string", plain, "string", "text/syslog", "syslog"),
		table("CODEC_TO_MIME", "binary", octets, "binflux", octets, "csv", "text/csv", "dogstatsd", plain, "influx", plain,
			"json", "application/json", "msgpack", "application/msgpack", "statsd", plain, "string", plain, "syslog", plain,
			"yaml", "application/yaml"),
	)}
}
