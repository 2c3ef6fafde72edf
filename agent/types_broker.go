package agent

import "temblor/pipeline/connector"

func brokerTypes() []connector.Type { return nil }
