{{template "service"}}
parsers: [{name: combined, format: regex, regex: '{{.PeerAccessPattern}}'}]
pipeline:
  inputs: [{ {{template "tcp" .}}, format: none, parser: combined}]
  {{template "outputs" .}}
