package agent

import "temblor/pipeline/flow"

// Role is what a connector does in its flow.
type Role struct {
	// Reads means that it has input of its own, and Responds that its output answers what it is sent.
	Reads, Responds bool
	// Sole means that there cannot be two of it.
	Sole         bool
	Acknowledges bool
}

func (c *instance) role() Role {
	reads := c.Source != nil || c.usage.reads && !c.usage.writes
	return Role{Reads: reads, Responds: c.Responds && !reads, Sole: reads || c.Exclusive, Acknowledges: c.Acknowledges}
}

// Roles validates a flow, whether it needs sessions or not, and describes its connectors. It opens nothing.
func (a *Agent) Roles(f *flow.Flow) (map[string]Role, error) {
	d, err := a.prepare([]*flow.Flow{f})
	roles := map[string]Role{}
	for _, c := range d.connectors {
		roles[c.Name] = c.role()
	}
	return roles, err
}
