{{template "service"}}
pipeline:
  inputs: [{ {{template "tcp" .}}, format: json}]
  {{template "outputs" .}}
