package brokertest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// FreeAddress returns a loopback address for a server to bind, and to bind again after a restart.
// Its port is below those that the kernel hands out, and an abstract socket of the same name keeps
// other tests off it.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 1000 {
		address := fmt.Sprint("127.0.0.1:", 12000+rand.IntN(20000))
		claim, err := net.Listen("unix", "@temblor-test-"+address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		if trial, err := net.Listen("tcp", address); err == nil {
			trial.Close()
			return address
		}
	}
	t.Fatal("there is no free port")
	return ""
}
