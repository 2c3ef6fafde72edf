package language

import (
	"fmt"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

// The records that `container` makes are not parsed until they are read, so each way of reading one comes late.
func TestContainerRecordsAreReadOnDemand(t *testing.T) {
	t.Parallel()
	const (
		lines  = 3000
		record = `{"time":"t","stream":"stderr","message":"say \"é\""}` + "\n"
	)
	input := strings.Repeat(`{"log":"say \"é\"\n","stream":"stderr","time":"t"}`+"\nt stderr F say \"é\"\n", lines/2)
	for use, want := range map[string]string{
		`event.message`:                   `"say \"é\""` + "\n",
		`std::record::keys(event)`:        `["time","stream","message"]` + "\n",
		`patch event of erase "time" end`: strings.Replace(record, `"time":"t",`, "", 1),
	} {
		h := NewHome(t)
		h.Write("main.troy", Relay(`stdio with codec = "json", preprocessors = ["container"] end`, fmt.Sprintf(`
			define script s state 0 script let state = state + 1; match state > %d of case true => %s case _ => event end end;
			create script s; select event from in into s; select event from s into out;`, lines/2, use), Stdout))
		Same(t, h.Run(input, "run", "main.troy").Stdout, strings.Repeat(record, lines/2)+strings.Repeat(want, lines/2))
	}
}
