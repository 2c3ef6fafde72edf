package backends

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

// BenchmarkSinks times JSON points from a TCP connection to a server that discards them.
func BenchmarkSinks(b *testing.B) {
	const round = 1000
	var text strings.Builder
	for n := range round {
		text.WriteString(point(n, 100))
	}
	for _, backend := range backends {
		b.Run(backend.kind, func(b *testing.B) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				_, _ = io.WriteString(w, success)
			}))
			defer server.Close()
			const untilNull = `select event from in where event != null into out; select {} from in where event == null into out/last;`
			agent := NewHome(b).Serve(Relay(Listener, untilNull, backend.at(server.URL),
				`define connector exit from exit; create connector exit; connect /pipeline/job/last to /connector/exit;`))
			conn := agent.Dial("source")
			b.SetBytes(int64(text.Len()))
			b.ResetTimer()
			for range b.N {
				Send(b, conn, text.String())
			}
			Send(b, conn, "null\n")
			Must(b, conn.Close())
			if result := agent.Wait(); result.Status != 0 || strings.Contains(result.Stderr, "level=WARN") {
				b.Fatal(result)
			}
			b.ReportMetric(float64(b.N*round)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
