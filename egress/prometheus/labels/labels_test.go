package labels_test

import (
	"regexp"
	"strings"
	"testing"

	"temblor/codec/value"
	"temblor/egress/prometheus/labels"
)

// Any keys give valid names in order, a valid key is kept, and no label is lost without an error.
func FuzzNames(f *testing.F) {
	for _, keys := range []string{"b,a,Z", "a.b,a_b", "9,,é:x", "@,`,[,{", "ŉ,š1"} {
		f.Add(keys)
	}
	label, metric := regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`), regexp.MustCompile(`^[a-zA-Z_:][a-zA-Z0-9_:]*$`)
	f.Fuzz(func(t *testing.T, list string) {
		var set labels.Set
		keys := strings.Split(list, ",")
		for _, key := range keys {
			if name := set.MetricName(key, ""); !metric.MatchString(name) || metric.MatchString(key) && name != key {
				t.Fatalf("the metric %q became %q", key, name)
			}
			if err := set.Add(key, value.String("="+key)); err != nil {
				t.Fatal(err)
			}
		}
		sorted, err := set.Sorted()
		if err == nil && len(sorted) != len(keys) {
			t.Fatalf("%q became %v", keys, sorted)
		}
		for i, l := range sorted {
			if key := l.Value[1:]; !label.MatchString(l.Name) || label.MatchString(key) && l.Name != key || i > 0 && sorted[i-1].Name >= l.Name {
				t.Fatalf("%q became %v", keys, sorted)
			}
		}
	})
}
