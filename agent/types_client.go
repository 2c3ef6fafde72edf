package agent

import "temblor/pipeline/connector"

func clientTypes() []connector.Type { return nil }
