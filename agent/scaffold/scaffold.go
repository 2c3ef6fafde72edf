// Package scaffold writes a small project to start from: a flow, a module and their tests.
package scaffold

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
)

//go:embed project
var template embed.FS

// Create writes the project into a folder that is new or empty.
func Create(folder string) error {
	if entries, _ := os.ReadDir(folder); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; choose another name", folder)
	}
	project, err := fs.Sub(template, "project")
	if err != nil {
		return err
	}
	return os.CopyFS(folder, project)
}
