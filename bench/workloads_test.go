package bench_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"temblor/agent/apptest"
	"temblor/bench/scenario"
	"temblor/bench/survey"
)

func tiny() scenario.Load {
	return scenario.Load{Distinct: 200, Rounds: 2, Seed: 1, Span: 100 * time.Millisecond}
}

func TestScenariosRunRight(t *testing.T) {
	all := slices.Concat(scenario.Headline(), scenario.Shapes(), scenario.Transports(), scenario.Trickles(),
		[]scenario.Scenario{scenario.Containers("none"), scenario.Containers("gzip"), scenario.Statsd(), scenario.Queued()})
	home := apptest.NewHome(t)
	for name, content := range map[string]string{"text.log": "one \"1\"\r\n\ntwo\n", "json.log": `{"b": "\u00e9", "a": [1]}` + "\n"} {
		home.Write(name, content)
		s, err := scenario.FromLog(home.Path(name))
		apptest.Must(t, err)
		all = append(all, s)
	}
	for _, s := range all {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			result, err := s.Run(t.Context(), scenario.Temblor, apptest.Binary(), tiny())
			apptest.Must(t, err)
			if result.Events == 0 || result.Peak == 0 || (s.Rate > 0) != (len(result.Delays) == result.Events) {
				t.Errorf("got %+v", result)
			}
		})
	}
}

func TestWrongOutputFailsARun(t *testing.T) {
	unedited, swapped := scenario.Reshape(), scenario.Statsd()
	unedited.Temblor.Query = scenario.Passthrough
	swapped.Temblor.Query = strings.Replace(swapped.Temblor.Query, "group[0]", `"other"`, 1)
	for want, s := range map[string]scenario.Scenario{"wrong output": unedited, "the total is out": swapped} {
		if _, err := s.Run(t.Context(), scenario.Temblor, apptest.Binary(), tiny()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", s.Name, err, want)
		}
	}
}

// Staging a job checks its output.
func TestSurveyJobsRunRight(t *testing.T) {
	for _, job := range append(survey.All(), survey.Plain()) {
		t.Run(job.Name, func(t *testing.T) {
			t.Parallel()
			trial, err := job.Stage(t.Context(), survey.Runner{apptest.Binary()}, tiny(), 0)
			apptest.Must(t, err)
			trial.Close()
		})
	}
}
