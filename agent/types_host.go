package agent

import "temblor/pipeline/connector"

func hostTypes() []connector.Type { return nil }
