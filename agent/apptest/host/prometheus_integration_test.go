//go:build integration

package host

import (
	"os/exec"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

func TestIntegrationScrapePrometheus(t *testing.T) {
	home, address := NewHome(t), NewCollector(t).Address
	home.Write("prometheus.yml", "")
	server := exec.CommandContext(t.Context(), tool(t, "prometheus", "prometheus"),
		"--config.file="+home.Path("prometheus.yml"), "--storage.tsdb.path="+home.Path("data"), "--web.listen-address="+address)
	Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	// NaN differs from itself, and JSON cannot hold it.
	query := `use std::float;
		select event from in where not float::is_nan(event.fields.value) into out;
		select {"measurement": "nan"} from in where float::is_nan(event.fields.value) into out;`
	p := home.Serve(Relay(configured("prometheus_scrape", `"urls": [%q], "interval": "500ms"`, address), query, Stdout, errorsToo))
	scraped := awaitPoint(t, p, "a scrape", func(p point) bool { return p.Measurement == "scrape_samples_scraped" && p.Fields["value"] > 100 })
	if info := awaitPoint(t, p, "the build", measured("prometheus_build_info")); info.Tags["version"] == "" || info.Tags["instance"] != address {
		t.Errorf("the build is %v", info)
	}
	awaitPoint(t, p, "the last bucket of a histogram", func(p point) bool { return p.Tags["le"] == "+Inf" })
	awaitPoint(t, p, "an empty summary", measured("nan"))
	if r := p.Stop(); strings.Contains(r.Stdout, `{"fault"`) || strings.Count(r.Stdout, "\n") < int(scraped.Fields["value"]) {
		t.Errorf("samples were refused or are missing:\n%.2000s", r.Stdout)
	}
}
