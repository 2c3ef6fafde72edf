package agent

import "temblor/pipeline/connector"

func storeTypes() []connector.Type { return nil }
