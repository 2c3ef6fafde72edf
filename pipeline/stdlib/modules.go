package stdlib

// modules are built on demand, so that starting the agent costs nothing for the unused ones.
var modules = map[string]func() Module{}
