package frame

import (
	"temblor/codec/config"
	"temblor/codec/value"
)

var (
	preprocessorNames = []string{
		"separate", "base64", "remove-empty", "length-prefixed", "textual-length-prefixed", "ingest-ns",
		"gelf-chunking", "decompress", "multiline", "container",
	}
	postprocessorNames = []string{
		"separate", "base64", "length-prefixed", "textual-length-prefixed", "ingest-ns", "gelf-chunking",
		"chunk", "collect", "compress", "streaming-compress",
	}
)

func planPreprocessor(named config.Named, o *DecodeOptions) (s step, err error) {
	limit := eventLimit(o.Limits)
	plain := func(r role, make func() stage) (step, error) {
		return step{role: r, make: make}, noSettings(named.Config)
	}
	switch named.Name {
	case "separate":
		c := separateConfig{separatorConfig: separatorConfig{"\n"}, Buffered: true}
		err = config.Bind(named.Config, &c)
		s = separateStep(&separation{
			separator: []byte(c.Separator), buffered: c.Buffered, keepBlank: c.KeepBlank,
			limit: limit.orSetting(int(c.MaxLength), named.Name, "max_length"),
		})
	case "base64":
		s, err = plain(asciiIn, func() stage { return new(base64Decoder) })
	case "remove-empty":
		s, err = plain(onlyDrops, func() stage { return new(emptyRemover) })
	case "length-prefixed":
		s, err = plain(framer|binaryIn, func() stage { return &lengthFramer{limit: limit} })
	case "textual-length-prefixed", "textual-length-prefix":
		s, err = plain(framer|binaryIn, func() stage { return &lengthFramer{limit: limit, textual: true} })
	case "ingest-ns":
		s, err = plain(binaryIn, func() stage { return new(ingestReader) })
	case "gelf-chunking":
		s, err = plain(wantsGELF|binaryIn, func() stage { return &gelfAssembler{limit: limit} })
	case "decompress":
		s, err = planDecompress(named.Config, o.Limits)
	case "multiline":
		s, err = planMultiline(named.Config, o.Limits)
	case "container":
		s, err = planContainer(named.Config, o)
	default:
		return s, unknownProcessor("preprocessor", named.Name, preprocessorNames)
	}
	return s, config.Under(err, "config")
}

func planPostprocessor(named config.Named, o *EncodeOptions) (s outputStep, err error) {
	switch named.Name {
	case "separate":
		c := separatorConfig{"\n"}
		err = config.Bind(named.Config, &c)
		s = suffixStep(c.Separator)
	case "base64":
		s, err = rewriteStep(appendBase64, false), noSettings(named.Config)
	case "length-prefixed":
		s, err = rewriteStep(appendLengthPrefixed, true), noSettings(named.Config)
	case "textual-length-prefixed", "textual-length-prefix":
		s, err = rewriteStep(appendTextualLengthPrefixed, true), noSettings(named.Config)
	case "ingest-ns":
		s, err = rewriteStep(appendIngestNS, false), noSettings(named.Config)
	case "chunk":
		s, err = planChunk(named.Config)
	case "collect":
		s, err = planCollect(named.Config, o.Limits)
	case "gelf-chunking":
		s, err = planGELFChunker(named.Config)
	case "compress", "streaming-compress":
		s, err = planCompress(named.Config, named.Name != "compress")
	default:
		return s, unknownProcessor("postprocessor", named.Name, postprocessorNames)
	}
	return s, config.Under(err, "config")
}

func noSettings(v value.Value) error { return config.Bind(v, &struct{}{}) }

func unknownProcessor(what, name string, names []string) error {
	if name == "lines" || name == "newline" {
		return &config.Error{Message: "unknown " + what + " `" + name + "`", Hint: "`separate` does that"}
	}
	return config.OneOf(what, name, names...)
}
