// Package training runs the agent in process on the usual work, for `make pgo` to profile. The
// compiler optimises the released binary by that profile.
package training
