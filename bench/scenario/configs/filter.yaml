{{template "service"}}
parsers: [{name: lines, format: json}]
pipeline:
  {{if .FromFile -}}
  inputs: [{name: tail, path: "{{.File}}", db: "{{.Dir}}/tail.db", read_from_head: true, parser: lines, mem_buf_limit: 50M, {{template "buffers"}} }]
  {{- else -}}
  inputs: [{ {{template "tcp" .}}, format: json}]
  {{- end}}
  filters: [{name: grep, match: "*", regex: level ^error$}]
  {{template "outputs" .}}
