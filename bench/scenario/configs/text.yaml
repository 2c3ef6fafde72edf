{{template "service"}}
pipeline:
  inputs: [{ {{template "tcp" .}}, format: none}]
  {{template "outputs" .}}
