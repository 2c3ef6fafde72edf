package catalog_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/catalog"
	"temblor/codec/config"
	"temblor/codec/internal/codectest"
)

func TestEveryCodecBuildsAndIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/codecs.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range catalog.Names() {
		built, err := catalog.New(config.Named{Name: name}, codec.DefaultLimits())
		if err != nil || built.NewEncoder() == nil || built.NewDecoder(codec.Demand{}) == nil {
			t.Errorf("%s: %v", name, err)
		}
		if !strings.Contains(string(manual), "| `"+name+"` |") {
			t.Errorf("the manual lacks %s", name)
		}
	}
}

func TestErrorsHaveTheirPlace(t *testing.T) {
	for _, c := range []struct{ name, settings, path, mention string }{
		{"influks", "null", "", "did you mean `influx`?"},
		{"influx", `{"precison":"s"}`, "config precison", "did you mean `precision`?"},
		{"influx", `{"precision":"day"}`, "config precision", "unknown precision"},
		{"influx", `{"version":3}`, "config version", "1 or 2"},
		{"csv", `{"delimiter":"\""}`, "config delimiter", "one ASCII character"},
		{"csv", `{"columns":["a","a"]}`, "config columns", "twice"},
		{"yaml", `{"a":1}`, "config a", "nothing to configure"},
	} {
		_, err := catalog.New(config.Named{Name: c.name, Config: codectest.Parse(t, c.settings)}, codec.DefaultLimits())
		placed, ok := errors.AsType[*config.Error](err)
		if !ok || !slices.Equal(placed.Path, strings.Fields(c.path)) || !strings.Contains(err.Error(), c.mention) {
			t.Errorf("%s %s: got %v", c.name, c.settings, err)
		}
	}
}
