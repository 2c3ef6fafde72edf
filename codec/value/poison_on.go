//go:build poison

package value

// Poisoning is true in builds tagged `poison`, which the tests use.
const Poisoning = true
