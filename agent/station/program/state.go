package program

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"temblor/pipeline/graph"
)

// A saved record is entries: a pipeline's name and then one of its own records, each after four bytes of size.

func appendEntry(dst []byte, name string, appendRecord func([]byte) []byte) []byte {
	start := len(dst)
	dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(name))), name...)
	body := len(dst) + headerSize
	if dst = appendRecord(append(dst, 0, 0, 0, 0)); len(dst) == body {
		return dst[:start]
	}
	binary.LittleEndian.PutUint32(dst[body-headerSize:], uint32(len(dst)-body))
	return dst
}

func cutSized(data []byte) (part, rest []byte, ok bool) {
	if len(data) < headerSize || int(binary.LittleEndian.Uint32(data)) > len(data)-headerSize {
		return nil, nil, false
	}
	end := headerSize + int(binary.LittleEndian.Uint32(data))
	return data[headerSize:end], data[end:], true
}

func (r *Runner) changes() (record []byte) {
	for name, state := range r.States {
		record = appendEntry(record, name, state.AppendChanges)
	}
	return record
}

// Snapshot implements task.Runner.
func (r *Runner) Snapshot() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for name, state := range r.States {
			for chunk := range state.Snapshot() {
				if !yield(appendEntry(nil, name, func(dst []byte) []byte { return append(dst, chunk...) })) {
					return
				}
			}
		}
	}
}

// restore replays saved, which may be nil, and starts the journals.
func (r *Runner) restore(saved iter.Seq[[]byte]) error {
	states := map[string]*graph.Instance{}
	for name, state := range r.States {
		states[name] = state
	}
	if saved != nil {
		for record := range saved {
			if err := restoreRecord(states, record); err != nil {
				return err
			}
		}
	}
	for name, state := range states {
		if err := state.Restored(); err != nil {
			return fmt.Errorf("restoring the pipeline `%s`: %w", name, err)
		}
		state.Journal()
	}
	r.arm()
	return nil
}

func restoreRecord(states map[string]*graph.Instance, record []byte) error {
	for len(record) > 0 {
		name, rest, _ := cutSized(record)
		own, rest, ok := cutSized(rest)
		state := states[string(name)]
		if record = rest; !ok || state == nil {
			return errors.New("the saved state is malformed, or is that of another flow")
		}
		if err := state.Restore(own); err != nil {
			return fmt.Errorf("restoring the pipeline `%s`: %w", name, err)
		}
	}
	return nil
}
