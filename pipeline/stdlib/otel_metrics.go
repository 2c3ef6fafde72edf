package stdlib

func temporalityModule() Module {
	return Module{Doc: "How a metric's points relate in time.", Constants: numbered(1, "UNSPECIFIED DELTA CUMULATIVE")}.withLowerCase()
}
