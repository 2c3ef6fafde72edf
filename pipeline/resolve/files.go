package resolve

import (
	"os"
	"path/filepath"

	"temblor/pipeline/syntax"
)

// Files is where a loader finds programs and modules.
type Files interface {
	Has(path string) bool
	Read(path string) (*syntax.Source, error)
	// Real returns the same name for every path to one file.
	Real(path string) string
}

// Disk is the file system.
type Disk struct{}

// Has implements Files.
func (Disk) Has(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Read implements Files.
func (Disk) Read(path string) (*syntax.Source, error) { return syntax.ReadSource(path) }

// Real implements Files.
func (Disk) Real(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return path
}
