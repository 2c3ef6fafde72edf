package dashboard

import (
	"fmt"
	"slices"
	"strings"

	"temblor/agent/api"
	"temblor/agent/terminal"
)

// frame is what there is to show, in lines that fit.
type frame struct {
	head     []string
	titles   string
	rows     []row
	lines    []string // of each row
	problems []string
}

// Status returns an agent's totals, in lines of at most width columns.
func Status(o api.Overview, width int) string {
	return newFrame(o, api.Overview{}, columns("", total), width).String()
}

func rates(now, before api.Overview, width int) frame {
	layout := columns("/s", perSecond)
	errors := slices.IndexFunc(layout, func(c column) bool { return c.title == "ERRORS" })
	layout = slices.Insert(layout, errors, column{"ERR/s", 7, false, perSecond(lost, terminal.Count)})
	return newFrame(now, before, layout, width)
}

func newFrame(now, before api.Overview, layout []column, width int) frame {
	f := frame{rows: rowsOf(now, before)}
	health := string(now.State)
	if now.Healthy {
		health = "healthy"
	} else if now.State == api.Running {
		health = "UNHEALTHY"
	}
	bytes := func(n int64) string { return terminal.Bytes(float64(n)) }
	for _, line := range []string{
		fmt.Sprintf("temblor %s  %s  pid %d  up %s", now.Version, health, now.PID, age(now.UptimeSeconds*1e9)),
		fmt.Sprintf("cpu %.1f%%  resident %s  in flight %s of %s  dead letters %s",
			100*(now.CPUSeconds-before.CPUSeconds)/(now.UptimeSeconds-before.UptimeSeconds),
			bytes(now.ResidentBytes), bytes(now.MemoryBytes), bytes(now.MemoryBudgetBytes), terminal.Count(float64(now.DeadLetters))),
		"",
	} {
		f.head = append(f.head, terminal.Cut(terminal.Line(line), width))
	}
	lines := table(layout, f.rows, width)
	f.titles, f.lines = lines[0], lines[1:]
	for _, r := range f.rows {
		if r.now.Problem != "" {
			f.problems = append(f.problems, terminal.Wrap(nodeName(r.now)+": "+terminal.Line(r.now.Problem), width)...)
		}
	}
	return f
}

// String returns the whole frame as plain text.
func (f frame) String() string {
	lines := slices.Concat(f.head, []string{f.titles}, f.lines)
	if f.problems != nil {
		lines = slices.Concat(lines, []string{""}, f.problems)
	}
	return strings.Join(lines, "\n") + "\n"
}
