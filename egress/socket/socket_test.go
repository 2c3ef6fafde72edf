package socket

import (
	"fmt"
	"io"
	"net"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"temblor/egress/deliver/delivertest"
)

func TestOnlyUnansweredPacketsShowADeadPeer(t *testing.T) {
	for name, c := range map[string]struct {
		info unix.TCPInfo
		dead bool
	}{
		"long idle, and just written to":  {unix.TCPInfo{Unacked: 1, Last_ack_recv: 600_000}, false},
		"full, and answering rare probes": {unix.TCPInfo{Probes: 1, Last_ack_recv: 100_000, Last_data_sent: 900_000}, false},
		"answering each retransmission":   {unix.TCPInfo{Retransmits: 9, Last_ack_recv: 50_000, Last_data_sent: 50_001}, false},
		"briefly unreachable":             {unix.TCPInfo{Retransmits: 4, Last_ack_recv: 9_000, Last_data_sent: 2_000}, false},
		"gone with data under way":        {unix.TCPInfo{Retransmits: 7, Last_ack_recv: 31_000, Last_data_sent: 4_000}, true},
		"gone while full":                 {unix.TCPInfo{Probes: 3, Last_ack_recv: 31_000}, true},
	} {
		if silent(&c.info, 30*time.Second) != c.dead {
			t.Errorf("%s: dead should be %v", name, c.dead)
		}
	}
}

func discarding(b *testing.B, network, address string) string {
	listener, err := net.Listen(network, address)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{conn}, make([]byte, 1<<20))
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func BenchmarkTCP(b *testing.B) {
	rig := delivertest.New(b)
	rig.Measure(b, rig.Connector(TCPClientType(), fmt.Sprintf(`{"url": %q}`, discarding(b, "tcp", "127.0.0.1:0"))))
}

func BenchmarkUnix(b *testing.B) {
	rig := delivertest.New(b)
	rig.Measure(b, rig.Connector(UnixClientType(), fmt.Sprintf(`{"path": %q}`, discarding(b, "unix", filepath.Join(b.TempDir(), "s")))))
}

func BenchmarkUDP(b *testing.B) {
	peer, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer peer.Close()
	rig := delivertest.New(b)
	rig.Measure(b, rig.Connector(UDPClientType(), fmt.Sprintf(`{"url": %q}`, peer.LocalAddr())))
}
