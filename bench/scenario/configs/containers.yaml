{{template "service"}}
pipeline:
  inputs: [{ {{template "tail" .}}, multiline.parser: docker}]
  {{template "outputs" .}}
