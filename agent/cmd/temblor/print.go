package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"sync"

	"temblor/agent/deadletter"
	"temblor/agent/terminal"
)

func printAs[T any](asJSON bool, v T, plainly func()) error {
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(v)
	}
	plainly()
	return nil
}

// printLetters is Options.Keep where there is no dead-letter store.
func printLetters() func(...deadletter.Letter) {
	var mu sync.Mutex
	return func(letters ...deadletter.Letter) {
		var text []byte
		for _, l := range letters {
			text = append(text, cmp.Or(l.Source, l.Node)...)
			if l.Line > 0 {
				text = fmt.Appendf(text, ", line %d", l.Line)
			}
			text = fmt.Appendf(text, ": %s\n    %s\n", terminal.Printable(l.Reason), terminal.Printable(string(bytes.TrimRight(l.Data, "\r\n"))))
		}
		mu.Lock()
		defer mu.Unlock()
		_, _ = os.Stderr.Write(text)
	}
}
