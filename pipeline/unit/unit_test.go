package unit_test

import (
	"io"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/pipeline/unit"
)

func TestReports(t *testing.T) {
	for _, c := range []struct {
		path    string
		options unit.Options
		failed  int
		want    []string
	}{
		{"testdata/suites", unit.Options{Verbose: true}, 3, []string{
			"ok   testdata/suites/mixed.tremor: written: passes",
			"written: differs\n  testdata/suites/mixed.tremor:11:44: expected [1], got [2]",
			"written: breaks\n  testdata/suites/helpers.tremor:1:19: `*` is not defined",
			"FAIL testdata/suites/mixed.tremor: computed: 3 is even",
			"3 passed, 3 failed, 0 skipped",
		}},
		{"testdata/suites/mixed.tremor", unit.Options{Includes: []string{"slow"}}, 0, []string{"1 passed, 0 failed, 5 skipped"}},
		{"testdata/suites/mixed.tremor", unit.Options{Excludes: []string{"quick"}}, 1, []string{"1 passed, 1 failed, 4 skipped"}},
		{"testdata", unit.Options{}, 4, []string{"testdata/broken.tremor:1:36: expected"}},
	} {
		var report strings.Builder
		c.options.Limits = codec.DefaultLimits()
		if failed, err := unit.Run(c.path, c.options, &report); err != nil || failed != c.failed {
			t.Errorf("%s: %d failed, want %d; %v", c.path, failed, c.failed, err)
		}
		for _, want := range c.want {
			if !strings.Contains(report.String(), want) {
				t.Errorf("%s: no %q in\n%s", c.path, want, &report)
			}
		}
	}
}

func TestFindingNoTestIsAnError(t *testing.T) {
	for _, path := range []string{t.TempDir(), "testdata/suites/helpers.tremor", "testdata/missing"} {
		if _, err := unit.Run(path, unit.Options{Limits: codec.DefaultLimits()}, io.Discard); err == nil {
			t.Errorf("%s: no error", path)
		}
	}
}
