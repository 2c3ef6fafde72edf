package tail

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// survey is what one scan has seen of the file system.
type survey struct {
	*tailer
	// began is the file time at which it did.
	began int64
	// matches are the wanted files, by the path that matched, and paths has one such path for each.
	matches map[string]sighting
	paths   map[identity]string
	// claimed are the files that are accounted for.
	claimed  map[identity]bool
	listings map[string][]entry
	censuses map[string]map[identity]sighting
	// folders are those to watch, and places the paths in them that matter although they do not match.
	folders map[string]watchID
	places  map[string]bool
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// watch comes before looking into a folder, so that no later change is missed.
func (s *survey) watch(dir string) {
	if _, watched := s.folders[dir]; !watched {
		if s.folders[dir] = s.disk.watchFolder(dir); s.folders[dir] == 0 {
			s.wantScan(pollInterval)
		}
	}
}

// mind has changes to a path noticed.
func (s *survey) mind(path string) {
	s.places[path] = true
	s.watch(filepath.Dir(path))
}

func (s *survey) list(dir string) []entry {
	entries, listed := s.listings[dir]
	if !listed {
		var err error
		s.watch(dir)
		entries, err = s.disk.list(dir)
		s.listings[dir] = entries
		s.check(dir, err)
	}
	return entries
}

// check reports any error but that a path is absent.
func (s *survey) check(path string, err error) {
	if err != nil && !absent(err) {
		s.troubles.note(path, err)
		s.wantScan(pollInterval)
	}
}

// walk finds the files below dir that match the rest of a pattern.
func (s *survey) walk(dir string, p pattern) {
	switch part := p[0]; {
	case part == anyFolders:
		s.walk(dir, p[1:])
		for _, e := range s.list(dir) {
			if e.folder {
				s.walk(filepath.Join(dir, e.name), p)
			}
		}
	case strings.ContainsAny(part, `*?[\`):
		for _, e := range s.list(dir) {
			if matched, _ := filepath.Match(part, e.name); matched {
				s.visit(filepath.Join(dir, e.name), p[1:])
			}
		}
	default:
		path := filepath.Join(dir, part)
		if found, err := s.disk.look(path); len(p) == 1 || err != nil || !found.folder || found.place != path {
			s.mind(path)
		}
		s.visit(path, p[1:])
	}
}

func (s *survey) visit(path string, rest pattern) {
	if len(rest) == 0 && matchesAny(s.exclude, path) {
		return
	}
	found, err := s.disk.look(path)
	if found.place != path && found.place != "" {
		s.mind(found.place)
	}
	switch s.check(path, err); {
	case err != nil:
	case len(rest) > 0 && found.folder:
		s.walk(path, rest)
	case len(rest) == 0 && found.regular:
		s.matches[path] = found
		if other, seen := s.paths[found.identity]; !seen || path < other {
			s.paths[found.identity] = path
		}
	}
}

// kin returns the unclaimed files beside home that rotation might have made of it, oldest first.
func (s *survey) kin(home string) (found []sighting) {
	dir, name := filepath.Dir(home), filepath.Base(home)
	entries, prefix := s.list(dir), stem(name)
	i, _ := slices.BinarySearchFunc(entries, prefix, func(e entry, prefix string) int { return strings.Compare(e.name, prefix) })
	for ; i < len(entries) && strings.HasPrefix(entries[i].name, prefix); i++ {
		if !isKin(entries[i].name, name) {
			continue
		}
		path := filepath.Join(dir, entries[i].name)
		if candidate, err := s.disk.look(path); absent(err) && candidate.place == path {
			s.wantScan(secondLook) // it is being renamed, perhaps
		} else if err == nil && candidate.regular && !s.claimed[candidate.identity] {
			found = append(found, candidate)
		}
	}
	slices.SortFunc(found, byAge)
	return found
}

// search looks for a file by its identity: where it was, in that folder, and wherever it is open.
// The error says why it cannot be known to be absent.
func (s *survey) search(f *file) (found sighting, ok bool, err error) {
	if found, ok = s.matches[f.lineage.path]; ok && found.identity == f.id {
		return found, true, nil
	}
	if path, matched := s.paths[f.id]; matched {
		return s.matches[path], true, nil
	}
	isAt := func(path string) bool {
		found, err = s.disk.look(path)
		return err == nil && found.identity == f.id
	}
	if isAt(f.place) {
		return found, true, nil
	} else if err != nil && !absent(err) {
		return found, false, err
	}
	if f.handle != nil {
		if place := f.handle.place(); place != "" {
			return found, isAt(place), nil
		}
	}
	found, ok = s.census(filepath.Dir(f.place))[f.id]
	return found, ok, nil
}

// census returns all the files in a folder.
func (s *survey) census(dir string) map[identity]sighting {
	if s.censuses[dir] == nil {
		s.censuses[dir] = map[identity]sighting{}
		for _, e := range s.list(dir) {
			if found, err := s.disk.look(filepath.Join(dir, e.name)); err == nil && found.regular {
				s.censuses[dir][found.identity] = found
			}
		}
	}
	return s.censuses[dir]
}
