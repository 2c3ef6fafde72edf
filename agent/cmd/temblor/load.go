package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"temblor/pipeline/flow"
)

func loadFlows(s *settings, paths []string) ([]*flow.Flow, error) {
	files, err := flowFiles(paths)
	if err != nil {
		return nil, err
	}
	return flow.Load(files, s.compiling())
}

// flowFiles replaces each folder among paths with the flow files directly in it.
func flowFiles(paths []string) (files []string, err error) {
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if info, statErr := os.Stat(path); statErr != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("listing the flows: %w", err)
		}
		for _, entry := range entries {
			// Editors keep lock files under hidden names.
			if name := entry.Name(); filepath.Ext(name) == ".troy" && name[0] != '.' {
				files = append(files, filepath.Join(path, name))
			}
		}
	}
	return files, nil
}

func checkExtension(file string) error {
	switch filepath.Ext(file) {
	case ".troy", ".trickle", ".tremor":
		return nil
	default:
		return usageError{errors.New(file + " is not a flow (.troy), a query (.trickle) or a script (.tremor)")}
	}
}
