{{/* With format json, a bad line would cost the good ones that were read with it. */ -}}
{{template "service"}}
parsers: [{name: lines, format: json}]
pipeline:
  inputs: [{ {{template "tcp" .}}, format: none, parser: lines}]
  filters: [{name: grep, match: "*", regex: level ^error$}]
  {{template "outputs" .}}
