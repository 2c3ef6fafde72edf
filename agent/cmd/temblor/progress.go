package main

import (
	"os"
	"path/filepath"

	"temblor/agent"
	"temblor/agent/deadletter"
	"temblor/agent/terminal"
	"temblor/pipeline/flow"
)

// showProgress follows a run through its input files, if standard error is a terminal that no
// output goes to. Call it before deploying.
func showProgress(a *agent.Agent, flows []*flow.Flow) (end func()) {
	in := surveyInput(flows)
	if !terminal.Is(os.Stderr) || os.Getenv("TERM") == "dumb" || len(in.readers) == 0 || in.printsOnTerminal || a.Tap != nil {
		return func() {}
	}
	if in.compressed {
		in.size = 0 // what is counted is the bytes after decompression
	}
	progress := terminal.ShowProgress(os.Stderr, in.size, func() (bytes, events int64) {
		for _, node := range a.Report() {
			if in.readers[[3]string{node.Flow, node.Name, node.Type}] {
				bytes, events = bytes+node.BytesIn, events+node.EventsIn
			}
		}
		return bytes, events
	})
	keep := a.Keep
	a.Keep = func(letters ...deadletter.Letter) { progress.Aside(func() { keep(letters...) }) }
	return progress.Close
}

// fileInput is what some flows read from regular files.
type fileInput struct {
	readers                      map[[3]string]bool // by flow, name and type
	size                         int64
	compressed, printsOnTerminal bool
}

func surveyInput(flows []*flow.Flow) fileInput {
	in := fileInput{readers: map[[3]string]bool{}}
	for _, f := range flows {
		for _, c := range f.Connectors {
			end := flow.End{Connector: true, Name: c.Name}
			path, _ := c.Settings.Get("config", "path")
			for _, link := range f.Links {
				if key := [3]string{f.Name, c.Name, c.Type}; link.From.Node() == end && link.From.Port == "out" && !in.readers[key] {
					in.add(key, inputFile(c.Type, path.Str()))
				}
				if link.To.Node() == end && c.Type == "stdio" {
					in.printsOnTerminal = in.printsOnTerminal || link.To.Port == "stderr" || terminal.Is(os.Stdout)
				} else if link.To.Node() == end && c.Type == "file" {
					info, err := os.Stat(path.Str())
					own, _ := os.Stderr.Stat()
					in.printsOnTerminal = in.printsOnTerminal || path.Str() == "/dev/tty" || err == nil && os.SameFile(info, own)
				}
			}
		}
	}
	return in
}

func inputFile(connectorType, path string) (info os.FileInfo) {
	switch connectorType {
	case "stdio":
		info, _ = os.Stdin.Stat()
	case "file":
		info, _ = os.Stat(path)
	}
	return info
}

func (in *fileInput) add(reader [3]string, file os.FileInfo) {
	if file != nil && file.Mode().IsRegular() {
		in.readers[reader], in.size = true, in.size+file.Size()
		in.compressed = in.compressed || filepath.Ext(file.Name()) == ".xz"
	}
}
