package agent

import "temblor/pipeline/connector"

func backendTypes() []connector.Type { return nil }
