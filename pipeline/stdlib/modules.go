package stdlib

// modules are built on demand, so that starting the agent costs nothing for the unused ones.
var modules = map[string]func() Module{
	"std":                group("Functions on the language's own values."),
	"std::array":         arrayModule,
	"std::record":        recordModule,
	"std::string":        stringModule,
	"std::test":          testModule,
	"std::type":          typeModule,
	"tremor":             group("The running agent, and ready-made parts of flows."),
	"tremor::connectors": connectorsModule,
	"tremor::pipelines":  pipelinesModule,
}
