// Package dashboard lays out an agent's figures for people: once for `status`, and again and again
// for `top`. A table takes the columns that matter most among those that fit.
package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"temblor/agent/api"
	"temblor/agent/terminal"
	"temblor/pipeline/connector"
)

// row is a node now, and some seconds before.
type row struct {
	now, before connector.NodeReport
	seconds     float64
}

type column struct {
	title string
	// rank orders the columns by when they are given up for lack of room, highest first.
	rank int
	left bool
	cell func(row) string
}

type figure func(connector.NodeReport) int64

func eventsIn(n connector.NodeReport) int64  { return n.EventsIn }
func eventsOut(n connector.NodeReport) int64 { return n.EventsOut }
func filtered(n connector.NodeReport) int64  { return n.Filtered }
func bytesIn(n connector.NodeReport) int64   { return n.BytesIn }
func bytesOut(n connector.NodeReport) int64  { return n.BytesOut }

// lost counts the events that were rejected or dropped.
func lost(n connector.NodeReport) int64 {
	total := n.Dropped
	for _, count := range n.Rejected {
		total += count
	}
	return total
}

// blankIfNone keeps the figures that matter from drowning in zeros.
func blankIfNone(n float64, format func(float64) string) string {
	if n <= 0 {
		return "-"
	}
	return format(n)
}

func total(of figure, format func(float64) string) func(row) string {
	return func(r row) string { return blankIfNone(float64(of(r.now)), format) }
}

func perSecond(of figure, format func(float64) string) func(row) string {
	return func(r row) string { return blankIfNone(float64(of(r.now)-of(r.before))/r.seconds, format) }
}

// columns returns the layout, with traffic as measure gives it.
func columns(unit string, measure func(figure, func(float64) string) func(row) string) []column {
	count, bytes := terminal.Count, terminal.Bytes
	return []column{
		{"NODE", 0, true, func(r row) string { return nodeName(r.now) }},
		{"TYPE", 5, true, func(r row) string { return terminal.Line(r.now.Type) }},
		{"STATE", 1, true, func(r row) string { return state(r.now) }},
		{"IN" + unit, 2, false, measure(eventsIn, count)},
		{"OUT" + unit, 2, false, measure(eventsOut, count)},
		{"FILTERED" + unit, 10, false, measure(filtered, count)},
		{"READ" + unit, 9, false, measure(bytesIn, bytes)},
		{"SENT" + unit, 9, false, measure(bytesOut, bytes)},
		{"ERRORS", 3, false, total(lost, count)},
		{"RETRIES", 8, false, total(func(n connector.NodeReport) int64 { return n.Retries }, count)},
		{"QUEUED", 4, false, total(func(n connector.NodeReport) int64 { return n.Queued }, count)},
		{"AGE", 7, false, total(func(n connector.NodeReport) int64 { return n.QueueAgeNS }, age)},
		{"LAG", 6, false, total(func(n connector.NodeReport) int64 { return n.Lag }, count)},
	}
}

// nodeName returns a node's name as the commands take it.
func nodeName(n connector.NodeReport) string { return terminal.Line(n.Flow + "/" + n.Name) }

func state(n connector.NodeReport) string {
	switch {
	case n.Problem != "":
		return "failing"
	case n.Paused:
		return "paused"
	case n.Blocked:
		return "blocked"
	default:
		return "ok"
	}
}

func age(ns float64) string {
	switch d := time.Duration(ns); {
	case d < time.Second:
		return fmt.Sprint(d.Milliseconds(), "ms")
	case d < 2*time.Minute:
		return fmt.Sprint(int(d.Seconds()), "s")
	case d < 2*time.Hour:
		return fmt.Sprint(int(d.Minutes()), "m")
	case d < 48*time.Hour:
		return fmt.Sprint(int(d.Hours()), "h")
	default:
		return fmt.Sprint(int(d.Hours()/24), "d")
	}
}

const (
	gap = 2
	// Figures get this much room even when they are short, so that a live table keeps still.
	figureWidth = 5
	stateWidth  = len("failing")
	// A name is cut to this before any column is given up for it.
	fairNameWidth = 24
)

// table returns the titles and then a line for each row, none wider than width.
func table(layout []column, rows []row, width int) []string {
	type filled struct {
		column
		cells []string
		width int
	}
	var kept []filled
	for _, c := range layout {
		f := filled{column: c, cells: []string{c.title}, width: max(len(c.title), figureWidth)}
		if c.title == "STATE" {
			f.width = stateWidth
		}
		for _, r := range rows {
			f.cells = append(f.cells, c.cell(r))
			f.width = max(f.width, terminal.Width(f.cells[len(f.cells)-1]))
		}
		kept = append(kept, f)
	}
	forName := func() int {
		room := width
		for _, f := range kept[1:] {
			room -= gap + f.width
		}
		return room
	}
	for len(kept) > 1 && forName() < min(kept[0].width, fairNameWidth, width/3) {
		least := slices.MaxFunc(kept, func(a, b filled) int { return cmp.Compare(a.rank, b.rank) }).rank
		kept = slices.DeleteFunc(kept, func(f filled) bool { return f.rank == least })
	}
	kept[0].width = min(kept[0].width, forName())

	lines := make([]string, len(rows)+1)
	for i := range lines {
		cells := make([]string, len(kept))
		for j, f := range kept {
			cell := terminal.Cut(f.cells[i], f.width)
			if padding := strings.Repeat(" ", f.width-terminal.Width(cell)); f.left {
				cells[j] = cell + padding
			} else {
				cells[j] = padding + cell
			}
		}
		lines[i] = strings.Join(cells, strings.Repeat(" ", gap))
	}
	return lines
}

// rowsOf pairs each node with its earlier self, and puts each flow's nodes together.
func rowsOf(now, before api.Overview) []row {
	type key struct{ flow, name, kind string }
	earlier := map[key]connector.NodeReport{}
	for _, n := range before.Nodes {
		earlier[key{n.Flow, n.Name, n.Type}] = n
	}
	rows := make([]row, len(now.Nodes))
	for i, n := range now.Nodes {
		rows[i] = row{n, earlier[key{n.Flow, n.Name, n.Type}], now.UptimeSeconds - before.UptimeSeconds}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return strings.Compare(a.now.Flow, b.now.Flow) })
	return rows
}
