package pipetest

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"temblor/agent/terminal"
	"temblor/codec"
	"temblor/codec/json"
	"temblor/codec/value"
)

// judge compares an outcome with a test's files. A file that is not there expects nothing.
func judge(folder string, got outcome, o Options) (updated []string, err error) {
	files := append(slices.Collect(maps.Keys(got)), rejectedFile)
	entries, err := os.ReadDir(filepath.Join(folder, expectedFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == extension {
			files = append(files, filepath.Join(expectedFolder, entry.Name()))
		}
	}
	slices.Sort(files)
	var differences []string
	for _, file := range slices.Compact(files) {
		difference := compare(folder, file, got[file], o.Compiling.Limits)
		if difference != nil && o.Update {
			if err := rewrite(filepath.Join(folder, file), got[file]); err != nil {
				return nil, err
			}
			updated = append(updated, terminal.Line(file))
		} else if difference != nil {
			differences = append(differences, file+": "+difference.Error())
		}
	}
	if differences != nil {
		return nil, errors.New(strings.Join(append(differences, "if this is right, --update writes it down"), "\n"))
	}
	return updated, nil
}

func rewrite(path string, lines []string) error {
	if lines == nil {
		return os.Remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, terminal.JSON([]byte(strings.Join(lines, "\n")+"\n")), 0o644)
}

func compare(folder, file string, lines []string, limits codec.Limits) error {
	text, err := os.ReadFile(filepath.Join(folder, file))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	want, err := parse(strings.Split(strings.TrimPrefix(string(text), "\uFEFF"), "\n"), limits)
	if err != nil {
		return err
	}
	got, err := parse(lines, limits)
	if err != nil {
		return err
	}
	first := -1
	for i := range min(len(want), len(got)) {
		if value.Equal(want[i], got[i]) || (file == rejectedFile || file == errFile) && foresees(want[i], got[i]) {
			got[i] = want[i] // so that it is no line of the diff
		} else if first < 0 {
			first = i
		}
	}
	var summary []string
	if len(want) != len(got) {
		summary = append(summary, fmt.Sprintf("events: expected %d, got %d", len(want), len(got)))
	}
	if first >= 0 {
		summary = append(summary, fmt.Sprintf("event %d differs%s", first+1, pinpoint("", want[first], got[first], limits)))
	}
	if summary == nil {
		return nil
	}
	return errors.New(strings.Join(summary, "; ") + "\n" + diff(want, got, limits))
}

func parse(lines []string, limits codec.Limits) (events []value.Value, err error) {
	for i, line := range lines {
		if strings.TrimSpace(line) == "" {
			continue
		}
		v, err := json.Parse(line, nil, limits)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		events = append(events, v)
	}
	return events, nil
}

// foresees lets an expected failure give only a part of the error.
func foresees(want, got value.Value) bool {
	part, _ := want.Get("error")
	whole, _ := got.Get("error")
	wantEvent, given := want.Get("event")
	gotEvent, _ := got.Get("event")
	return given && part.Kind() == value.KindString && want.Record().Len() == 2 &&
		strings.Contains(whole.Str(), part.Str()) && value.Equal(wantEvent, gotEvent)
}

// pinpoint says where two unequal values first differ.
func pinpoint(path string, want, got value.Value, limits codec.Limits) string {
	if a, b := want.Record(), got.Record(); a != nil && b != nil {
		for _, field := range slices.Concat(a.Fields(), b.Fields()) {
			x, wanted := a.Get(field.Key)
			y, present := b.Get(field.Key)
			switch at := path + "." + field.Key; {
			case !present:
				return ": " + at + " is missing"
			case !wanted:
				return ": " + at + " is not expected"
			case !value.Equal(x, y):
				return pinpoint(at, x, y, limits)
			}
		}
	}
	if a, b := want.Array(), got.Array(); a != nil && b != nil && a.Len() == b.Len() {
		for i, x := range a.Items() {
			if y := b.Items()[i]; !value.Equal(x, y) {
				return pinpoint(fmt.Sprintf("%s[%d]", path, i), x, y, limits)
			}
		}
	}
	if path != "" {
		path = " at " + path
	}
	const brief = 80
	return fmt.Sprintf("%s: expected %s, got %s", path, terminal.Cut(show(want, limits), brief), terminal.Cut(show(got, limits), brief))
}

func show(v value.Value, limits codec.Limits) string {
	text, _ := json.Append(nil, v, json.Style{Sorted: true}, limits) // it was parsed under the same limits
	return string(terminal.JSON(text))
}

func diff(want, got []value.Value, limits codec.Limits) string {
	const mostLines, widest = 40, 400
	text := func(events []value.Value) string {
		var all strings.Builder
		for _, v := range events {
			all.WriteString(show(v, limits) + "\n")
		}
		return all.String()
	}
	lines := strings.Split(strings.TrimSuffix(udiff.Unified("expected", "got", text(want), text(got)), "\n"), "\n")
	if more := len(lines) - mostLines; more > 0 {
		lines = append(lines[:mostLines], fmt.Sprintf("(%d more lines)", more))
	}
	for i, line := range lines {
		lines[i] = "  " + terminal.Cut(line, widest)
	}
	return strings.Join(lines, "\n")
}
