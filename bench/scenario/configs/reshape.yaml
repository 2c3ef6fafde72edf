{{template "service"}}
pipeline:
  inputs: [{ {{template "tcp" .}}, format: json}]
  filters: [{name: modify, match: "*", add: site fra1, rename: level severity, remove: agent}]
  {{template "outputs" .}}
