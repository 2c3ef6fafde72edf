package reference

import (
	"flag"
	"os"
	"reflect"
	"testing"

	"temblor/agent"
	"temblor/agent/apptest"
	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/connector"
)

var update = flag.Bool("update", false, "rewrite docs/connectors.md")

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/connectors.md"
	want, err := Markdown(agent.Types())
	apptest.Must(t, err)
	if *update {
		apptest.Must(t, os.WriteFile(path, []byte(want), 0o644))
	}
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Error("docs/connectors.md is stale; run: go test ./agent/reference -update")
		apptest.Same(t, string(got), want)
	}
}

type selfReading struct{}

func (*selfReading) Bind(value.Value) error { return nil }

func TestWhatIsNotDescribedIsNamed(t *testing.T) {
	type settings struct {
		Outer []struct {
			Inner int `config:"inner"`
		} `config:"outer" doc:"Described."`
		Odd selfReading `config:"odd" doc:"Described."`
	}
	_, err := Markdown([]connector.Type{connector.Define(connector.Type{Name: "new"}, settings{}, nil)})
	if err == nil {
		t.Fatal("no error")
	}
	apptest.Contains(t, err.Error(), "new has no Doc", "new has no role", "`outer.inner` of new has no doc", "selfReading has no entry")
}

func TestReconnectTakesTheDescribedKeys(t *testing.T) {
	for s := range config.Describe(reflect.ValueOf(retry{})) {
		// No key takes a string, so a known one is refused for its value.
		given, err := json.Parse(`{"retry": {"`+s.Keys[0]+`": ""}}`, new(value.Arena), codec.DefaultLimits())
		apptest.Must(t, err)
		if err := new(connector.Reconnect).Bind(given); err == nil {
			t.Errorf("%s takes a string", s.Keys[0])
		} else {
			apptest.Contains(t, err.Error(), "found string")
		}
	}
}
