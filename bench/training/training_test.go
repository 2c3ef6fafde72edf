package training

import (
	"bytes"
	"cmp"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"temblor/agent"
	"temblor/agent/apptest"
	"temblor/agent/deadletter"
	"temblor/bench/scenario"
	"temblor/bench/survey"
	"temblor/codec"
	"temblor/pipeline/flow"
	"temblor/pipeline/graph"
)

func BenchmarkAgent(b *testing.B) {
	jobs := append(scenario.Headline(), scenario.Statsd(), scenario.Containers("none"))
	for _, j := range []survey.Job{survey.Classifier(), survey.WindowedMean(1000)} {
		jobs = append(jobs, scenario.Scenario{Name: j.Name, Line: j.Line, Temblor: scenario.Flow{Decoder: "json", Encoder: "json", Query: j.Query}})
	}
	for _, s := range jobs {
		b.Run(s.Name, func(b *testing.B) { run(b, s) })
	}
}

func run(b *testing.B, s scenario.Scenario) {
	const otherSeed = 99 // than the comparison's
	input := bytes.Repeat([]byte(strings.Join(scenario.Lines(s.Line, 10_000, otherSeed), "\n")+"\n"), 10)
	file := filepath.Join(b.TempDir(), "main.troy")
	apptest.Must(b, os.WriteFile(file, []byte(apptest.Relay(
		`stdio with codec = "`+s.Temblor.Decoder+`", preprocessors = ["`+cmp.Or(s.Temblor.Preprocessor, "separate")+`"] end`, s.Temblor.Query,
		`stdio with codec = "`+s.Temblor.Encoder+`", postprocessors = ["separate"] end`)), 0o600))
	flows, err := flow.Load([]string{file}, graph.Options{Limits: codec.DefaultLimits()})
	apptest.Must(b, err)
	b.SetBytes(int64(len(input)))
	for b.Loop() {
		a := agent.New(agent.Options{
			Limits: codec.DefaultLimits(), Log: slog.Default(), Stdin: bytes.NewReader(input), Stdout: io.Discard,
			Keep: func(letters ...deadletter.Letter) { b.Error(letters[0].Reason) },
		})
		apptest.Must(b, a.Deploy(flows))
		<-a.InputEnded()
		a.Drain(b.Context())
	}
}
