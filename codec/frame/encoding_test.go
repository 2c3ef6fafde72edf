package frame_test

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/frame"
)

func TestWireFormats(t *testing.T) {
	for postprocessors, want := range map[string][]string{
		"":                                   {"ab", "c", "defgh"},
		"'base64','separate'":                {"YWI=\n", "Yw==\n", "ZGVmZ2g=\n"},
		with("separate", "'separator':'||'"): {"ab||", "c||", "defgh||"},
		"'length-prefixed'":                  {prefixed(2, "ab"), prefixed(1, "c"), prefixed(5, "defgh")},
		"'textual-length-prefixed'":          {"2 ab", "1 c", "5 defgh"},
		"'ingest-ns'":                        {prefixed(7, "ab"), prefixed(7, "c"), prefixed(7, "defgh")},
		with("chunk", "'max_bytes':5"):       {"abc", "defgh"},
		with("collect", "'max_bytes':2"):     {"ab", "c", "defgh"},
		"'collect','separate'":               {"abcdefgh\n"},
	} {
		if got := encode(t, postprocessors, "ab", "c", "defgh"); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", postprocessors, got, want)
		}
	}
}

func TestWhatWaitsForAFlush(t *testing.T) {
	for postprocessor, waits := range map[string]bool{with("chunk", "'max_bytes':9"): false, "'collect'": true} {
		w, messages := newWriter(t, postprocessor)
		if must(t, w.Write([]byte("a"), 0)); !w.Holding() {
			t.Errorf("%s holds nothing", postprocessor)
		}
		if must(t, w.Flush()); w.Holding() != waits || (len(*messages) == 0) != waits {
			t.Errorf("%s: got %q after a flush", postprocessor, *messages)
		}
		if must(t, w.Close()); w.Holding() || !slices.Equal(*messages, []string{"a"}) {
			t.Errorf("%s: got %q after closing", postprocessor, *messages)
		}
	}
}

func TestAnOversizedEventCostsOnlyItself(t *testing.T) {
	for postprocessor, setting := range map[string]string{
		with("chunk", "'max_bytes':1"):           "`max_bytes` of `chunk`",
		with("gelf-chunking", "'chunk_size':13"): "`chunk_size` of `gelf-chunking`",
	} {
		w, messages := newWriter(t, postprocessor)
		must(t, w.Write([]byte("a"), 0))
		if err := w.Write(make([]byte, 129), 0); err == nil || !strings.Contains(err.Error(), setting) {
			t.Errorf("got %v, want %s", err, setting)
		}
		if must(t, errors.Join(w.Write([]byte("b"), 0), w.Close())); len(*messages) != 2 {
			t.Errorf("got %q", *messages)
		}
	}
}

func TestWhatTheAgentIsTold(t *testing.T) {
	for _, c := range []struct {
		chain, codec, suffix   string
		stream, only, stateful bool
	}{
		{only: true},
		{chain: "'separate'", codec: "msgpack", stream: true, only: true},
		{chain: "'separate'", codec: "yaml", stream: true, suffix: "---\n", only: true},
		{stream: true, suffix: "\n", only: true},
		{chain: with("separate", "'separator':'|'") + ",'separate'", stream: true, suffix: "|\n", only: true},
		{chain: using("compress", "gzip")},
		{chain: using("streaming-compress", "xz2"), stateful: true},
		{chain: "'separate','collect'", stateful: true},
	} {
		e, err := frame.NewEncoding(frame.EncodeOptions{Postprocessors: chain(t, c.chain), Codec: traitsOf(t, cmp.Or(c.codec, "json"), codec.DefaultLimits()), Limits: codec.DefaultLimits(), Stream: c.stream})
		must(t, err)
		if suffix, only := e.Suffix(); suffix != c.suffix || only != c.only || e.Stateful() != c.stateful {
			t.Errorf("%+v: got %q, %v, %v", c, suffix, only, e.Stateful())
		}
	}
}

func TestConfigurationErrors(t *testing.T) {
	check := func(processor string, err error, path, words string) {
		t.Helper()
		fault, ok := errors.AsType[*config.Error](err)
		if !ok || strings.Join(fault.Path, ".") != path || !strings.Contains(fault.Error(), words) {
			t.Errorf("%s: got %#v, want %q at %s", processor, err, words, path)
		}
	}
	for _, c := range [][3]string{
		{"'base64','seperate'", "1", "`separate`"},
		{"'lines'", "0", "`separate`"},
		{with("separate", "'separator':''"), "0.config.separator", "empty"},
		{with("base64", "'url':true"), "0.config.url", "unknown key"},
		{using("decompress", "gzipp"), "0.config.algorithm", "`gzip`"},
		{"'multiline'", "0.config", "exactly one"},
		{with("multiline", "'start':'a','preset':'go'"), "0.config", "exactly one"},
		{with("multiline", "'continuation':'('"), "0.config.continuation", "missing closing"},
		{with("multiline", "'preset':'jav'"), "0.config.preset", "`java`"},
		{with("container", "'output':'records'"), "0.config.output", "`record`"},
	} {
		_, err := frame.NewDecoding(frame.DecodeOptions{Preprocessors: chain(t, c[0]), Limits: codec.DefaultLimits()})
		check(c[0], err, c[1], c[2])
	}
	for _, c := range [][3]string{
		{"'compress'", "0.config", "`algorithm` is missing"},
		{with("compress", "'algorithm':'xz2','level':10"), "0.config.level", "0 to 9"},
		{with("compress", "'algorithm':'snappy','level':1"), "0.config.level", "no levels"},
		{with("chunk", "'max_bytes':0"), "0.config.max_bytes", "more than 0"},
		{with("gelf-chunking", "'chunk_size':12"), "0.config.chunk_size", "header"},
		{"'remove-empty'", "0", "unknown postprocessor"},
	} {
		_, err := frame.NewEncoding(frame.EncodeOptions{Postprocessors: chain(t, c[0]), Limits: codec.DefaultLimits()})
		check(c[0], err, c[1], c[2])
	}
	check("encoding", frame.CheckEncoding("utf-61le"), "", "unknown encoding")
}

// Any chain of postprocessors is undone by the matching preprocessors in reverse.
func TestRandomChainsRoundTrip(t *testing.T) {
	type pair struct{ post, pre string }
	same := func(name string) pair { return pair{name, name} }
	perEvent := []pair{same("'base64'"), same("'ingest-ns'")}
	perStream := []pair{same("'base64'"), {with("collect", "'max_bytes':3000"), "'remove-empty'"}}
	for _, a := range algorithms {
		perEvent = append(perEvent, pair{using("compress", a), using("decompress", a)})
		perStream = append(perStream, pair{using("compress", a), detecting(a)}, pair{using("streaming-compress", a), detecting(a)})
	}
	framers := []pair{
		same("'length-prefixed'"), same("'textual-length-prefixed'"), {"'base64','separate'", "'separate','base64'"},
		{"'base64'," + with("separate", "'separator':'--'"), with("separate", "'separator':'--'") + ",'base64'"},
		{with("gelf-chunking", "'chunk_size':300") + ",'length-prefixed'", "'length-prefixed','gelf-chunking'"},
	}
	for seed := range uint64(120) {
		random := seeded(seed)
		var post, pre []string
		pick := func(pairs []pair, count int) {
			for range count {
				p := pairs[random.IntN(len(pairs))]
				post, pre = append(post, p.post), slices.Insert(pre, 0, p.pre)
			}
		}
		pick(perEvent, random.IntN(3))
		pick(framers, 1)
		pick(perStream, random.IntN(3))
		t.Run(strings.Join(post, ","), func(t *testing.T) {
			events := append(logLines(random, 6, 2000), "", "\x00\r\n\xFF")
			w, messages := newWriter(t, strings.Join(post, ","))
			for _, event := range events {
				if must(t, w.Write([]byte(event), 1)); random.IntN(3) == 0 {
					must(t, w.Flush())
				}
			}
			must(t, w.Close())
			r, got := setup{chain: strings.Join(pre, ","), codec: "binary"}.open(t)
			writeBy(r, strings.Join(*messages, ""), func() int { return 1 + random.IntN(1<<random.IntN(13)) })
			r.Close()
			got.expect(t, events...)
		})
	}
}
