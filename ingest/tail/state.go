package tail

import (
	"encoding/json"
	"fmt"
	"strconv"

	"temblor/pipeline/connector/checkpoint"
)

func stateFormat() checkpoint.Format { return checkpoint.Format{Kind: "tail", Version: 1} }

// state is the checkpoint's body.
type state struct {
	// Scanned is a file time at which Files were all that there were.
	Scanned int64 `json:"scanned"`
	// Files are oldest first within each path.
	Files []savedFile `json:"files"`
}

type savedFile struct {
	Path  savedPath `json:"path"`
	Place savedPath `json:"place"`
	Home  savedPath `json:"home"`
	identity
	Rotated   bool  `json:"rotated,omitempty"`
	Truncated bool  `json:"truncated,omitempty"`
	Since     int64 `json:"since"`
	Size      int64 `json:"size"`
	Head      proof `json:"head"`
	mark
}

// savedPath is a path with backslash escapes, as it need not be UTF-8.
type savedPath string

func (p savedPath) MarshalText() ([]byte, error) {
	quoted := strconv.AppendQuote(nil, string(p))
	return quoted[1 : len(quoted)-1], nil
}

func (p *savedPath) UnmarshalText(text []byte) error {
	path, err := strconv.Unquote(`"` + string(text) + `"`)
	*p = savedPath(path)
	return err
}

func (t *tailer) snapshot() []byte {
	s := state{Scanned: t.scanned}
	for _, l := range t.sortedLineages() {
		l.absorb()
		for _, f := range l.files {
			if f.standing != gone {
				// While a rotation is being looked into, a restart has to look as well.
				s.Files = append(s.Files, savedFile{
					savedPath(l.path), savedPath(f.place), savedPath(f.home), f.id,
					f.standing != live && l.rotation == nil, f.standing == spoiled, f.since, f.size, f.head, f.acked,
				})
			}
		}
	}
	body, _ := json.Marshal(s) // nothing in it can fail
	return append(body, '\n')
}

// restore takes in a checkpoint, before the first scan.
func (t *tailer) restore(body []byte) error {
	var s state
	if err := json.Unmarshal(body, &s); err != nil {
		return err
	}
	t.start, t.scanned = restart, s.Scanned
	for _, saved := range s.Files {
		if m := saved.mark; m.Resume < 0 || m.Resume > m.Read || m.Tail.Size < 0 || int64(m.Tail.Size) > min(m.Read, proofSize) || saved.Head.Size < 0 {
			return fmt.Errorf("the offsets of %s make no sense", saved.Path)
		}
		if !t.wants(string(saved.Path)) {
			continue
		}
		l := t.lineageAt(string(saved.Path))
		f := &file{
			lineage: l, id: saved.identity, place: string(saved.Place), home: string(saved.Home), since: saved.Since,
			size: max(saved.Size, saved.Read), head: saved.Head, acked: saved.mark, left: t.now, rests: t.now + t.rotateWait,
		}
		f.seat(f.acked)
		if l.files = append(l.files, f); saved.Rotated {
			f.standing = rotated
		}
		if saved.Truncated {
			t.lose(f, spoiled)
		}
	}
	return nil
}
