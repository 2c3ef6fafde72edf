package stations_test

import (
	"strings"
	"testing"

	. "temblor/agent/apptest"
	"temblor/agent/apptest/site"
	"temblor/agent/station/cluster/brokertest"
)

// crawl runs two sessions at once over the same site, of which the second would miss pages if they shared a history.
func crawl(t *testing.T, transport, settings string) {
	web := site.Start(t, 2000, 1)
	p := startPair(t, brokertest.StartNATS(t, 1, "").URL(), "", transport, settings)
	first, second := p.open("crawler", web.Seed()), p.open("crawler", web.Seed())
	early := p.Start(append([]string{"session", "recv", second}, p.flags...)...)
	Contains(t, p.must("", "session", "show", first), strings.Replace(transport, "local", "nats", 1), "open")
	web.Check(t, p.finish(first))
	p.must("", "session", "close", second)
	web.Check(t, early.Wait().Stdout)
	p.fails(web.Seed(), "closed", "session", "send", first)
	if r := p.try("", "undeploy", "crawler"); r.Status != 0 || r.Stderr != "" {
		t.Errorf("undeploying: %+v", r)
	}
	for name, station := range p.stations {
		if r := station.Stop(); r.Status != 0 || strings.Contains(r.Stderr, "level=ERROR") {
			t.Errorf("the station %s ended with status %d", name, r.Status)
		}
	}
}

func TestCrawlerOverLocal(t *testing.T) { t.Parallel(); crawl(t, "local", "null") }
func TestCrawlerOverNATS(t *testing.T)  { t.Parallel(); crawl(t, "nats", "null") }

func TestCrawlerOverKafka(t *testing.T) {
	t.Parallel()
	crawl(t, "kafka", kafkaSettings(brokertest.StartKafka(t)))
}
