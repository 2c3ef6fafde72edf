{{template "service"}}
parsers:
  - name: ietf
    format: regex
    regex: '^<(?<priority>[0-9]+)>1 (?<timestamp>[^ ]+) (?<hostname>[^ ]+) (?<appname>[^ ]+) (?<procid>[^ ]+) (?<msgid>[^ ]+) (?<structured_data>-|\[.*?\]) (?<msg>.+)$'
    time_key: timestamp
    time_format: '%Y-%m-%dT%H:%M:%S.%L%z'
    time_keep: true
pipeline:
  inputs: [{name: syslog, mode: tcp, listen: 127.0.0.1, port: {{.In}}, parser: ietf, {{template "buffers"}} }]
  {{template "outputs" .}}
