package extract

import "testing"

func TestEveryGrokPatternCompiles(t *testing.T) {
	g, err := newGrok()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range g.names() {
		if _, err := compileGrok("%{"+name+"}", Options{}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
