{{template "service"}}
parsers: [{name: lines, format: json}]
pipeline:
  {{if .FromFile -}}
  inputs: [{ {{template "tail" .}}, parser: lines}]
  {{- else -}}
  inputs: [{ {{template "tcp" .}}, format: json}]
  {{- end}}
  filters: [{name: grep, match: "*", regex: level ^error$}]
  {{template "outputs" .}}
