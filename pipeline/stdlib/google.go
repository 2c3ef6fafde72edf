package stdlib

func cloudLoggingModule() Module {
	return Module{Doc: "Google Cloud Logging.", Functions: []Function{spanID.textGenerator(), traceID.textGenerator()}}
}

func cloudSeverityModule() Module {
	return Module{Doc: "Severities of log entries.", Constants: numbered(100, "DEFAULT DEBUG INFO NOTICE WARNING ERROR CRITICAL ALERT EMERGENCY")}
}
