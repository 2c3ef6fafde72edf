package stdlib

func pipelinesModule() Module {
	return Module{Doc: "Ready-made pipelines.", Source: `## Passes every event on unchanged.
define pipeline passthrough
pipeline
  select event from in into out;
end;
`}
}
