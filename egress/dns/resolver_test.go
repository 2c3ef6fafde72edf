package dns

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/miekg/dns"
)

func TestSystemFiles(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"resolv.conf": "nameserver 127.0.0.9\nsearch plant.test\n",
		"hosts":       "127.0.0.1 localhost\n192.0.2.7 Pump pump.test # 192.0.2.8 old\n2001:db8::1 six\nnonsense pump\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r, err := newResolver(Config{}, filepath.Join(dir, "resolv.conf"), filepath.Join(dir, "hosts"))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(r.servers, []string{"127.0.0.9:53"}) || !slices.Equal(r.search.NameList("a"), []string{"a.plant.test.", "a."}) {
		t.Errorf("the servers are %v and the search is %v", r.servers, r.search.NameList("a"))
	}
	r.servers = nil // so that nothing can be asked
	for q, want := range map[question]string{{"pump", 0}: "192.0.2.7", {"pump.test.", dns.TypeA}: "192.0.2.7", {"six", 0}: "2001:db8::1", {"localhost", 0}: "127.0.0.1"} {
		if got, err := r.resolve(t.Context(), q); err != nil || len(got) != 1 || got[0].data != want {
			t.Errorf("%v: got %v, %v", q, got, err)
		}
	}
}
