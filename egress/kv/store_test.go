package kv

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"temblor/pipeline/connector"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// golden returns a folder with the store that the first release wrote, changed by edit.
func golden(t *testing.T, edit func(file []byte) []byte) string {
	t.Helper()
	packed, err := os.ReadFile("testdata/v1.db.gz")
	must(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	file, err := io.ReadAll(reader)
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, fileName), edit(file), 0o600))
	return dir
}

func TestVersionOneIsRead(t *testing.T) {
	db, err := openStore(golden(t, bytes.Clone))
	must(t, err)
	defer db.Close()
	r := round{sink: &sink{env: &connector.Env{Reads: true}}}
	must(t, db.View(func(tx *bbolt.Tx) error {
		r.values = tx.Bucket([]byte(valuesBucket))
		return r.apply(&command{operation: scan}, nil)
	}))
	got, start := "", 0
	for _, response := range r.responses {
		got += string(readCommand(r.text[response.noteStart:response.end]).key) + "=" + string(r.text[start:response.noteStart]) + " "
		start = response.end
	}
	if want := `=null pump={"on":true,"rpm":1450} é=[1.5,"x"] `; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOtherStoresAreRefusedAndLeftAlone(t *testing.T) {
	for want, edit := range map[string]func([]byte) []byte{
		"format version 2":         func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("version1"), []byte("version2")) },
		"not a store of Temblor's": func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("temblor"), []byte("someone")) },
		"damaged":                  func(b []byte) []byte { return append(b[:8192:8192], bytes.Repeat([]byte{0xAA}, len(b)-8192)...) },
	} {
		var before []byte
		dir := golden(t, func(b []byte) []byte { before = edit(b); return before })
		if _, err := openStore(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if after, _ := os.ReadFile(filepath.Join(dir, fileName)); !bytes.Equal(before, after) {
			t.Errorf("%s: the file was changed", want)
		}
	}
}
