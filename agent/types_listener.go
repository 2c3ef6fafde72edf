package agent

import "temblor/pipeline/connector"

func listenerTypes() []connector.Type { return nil }
