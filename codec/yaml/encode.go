package yaml

import (
	"encoding/base64"
	"math"
	"strings"
	"unicode"

	goyaml "go.yaml.in/yaml/v4"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

func write(w *wire.Writer, v value.Value, limits codec.Limits) {
	t := tree{w: w, limits: limits}
	root := t.node(v, 0)
	if !w.OK() {
		return
	}
	dumper, err := goyaml.NewDumper(output{w}, goyaml.WithLineWidth(-1))
	if err == nil {
		err = dumper.Dump(root)
	}
	if err == nil {
		err = dumper.Close()
	}
	w.Fail(err)
}

// output stops the library at the size limit, which indentation alone can reach.
type output struct{ w *wire.Writer }

func (o output) Write(p []byte) (int, error) {
	if o.w.Out = append(o.w.Out, p...); !o.w.OK() {
		return 0, codec.ErrNoEvent // the writer holds the real error
	}
	return len(p), nil
}

// tree turns values into the library's nodes.
type tree struct {
	w           *wire.Writer
	limits      codec.Limits
	nodes, size int
}

func (t *tree) node(v value.Value, depth int) *goyaml.Node {
	if t.size += len(v.Str()); t.size > t.limits.Event {
		t.w.Fail(t.limits.EventTooLarge())
	}
	if t.nodes++; t.nodes > t.limits.Memory/bytesPerNode {
		t.w.Fail(wire.TooManyValues(t.limits))
	}
	n := &goyaml.Node{Kind: goyaml.ScalarNode}
	switch v.Kind() {
	case value.KindString:
		n.Tag, n.Value, n.Style = "!!str", v.Str(), styleOf(v.Str())
	case value.KindBytes:
		n.Tag, n.Value, n.Style = "!!binary", base64.StdEncoding.EncodeToString(v.Bytes()), goyaml.TaggedStyle
	case value.KindFloat:
		n.Value = t.float(v)
	case value.KindArray:
		n.Kind = goyaml.SequenceNode
		for items := v.Array().Items(); t.w.Enter(depth) && len(items) > 0; items = items[1:] {
			n.Content = append(n.Content, t.node(items[0], depth+1))
		}
	case value.KindRecord:
		n.Kind = goyaml.MappingNode
		for fields := v.Record().Fields(); t.w.Enter(depth) && len(fields) > 0; fields = fields[1:] {
			n.Content = append(n.Content, t.node(value.String(fields[0].Key), depth), t.node(fields[0].Value, depth+1))
		}
	default:
		n.Value = strings.Clone(t.w.AsText(v))
	}
	return n
}

// float writes an exponent as YAML 1.1 needs it, too: after a point, and with a sign.
func (t *tree) float(v value.Value) string {
	switch f := v.Float(); {
	case math.IsNaN(f):
		return ".nan"
	case math.IsInf(f, 1):
		return ".inf"
	case math.IsInf(f, -1):
		return "-.inf"
	}
	mantissa, exponent, _ := strings.Cut(strings.ToLower(t.w.AsText(v)), "e")
	if !strings.Contains(mantissa, ".") {
		mantissa += ".0"
	}
	if exponent == "" {
		return strings.Clone(mantissa)
	}
	if wire.IsDigit(exponent[0]) {
		exponent = "+" + exponent
	}
	return mantissa + "e" + exponent
}

// styleOf quotes what a reader of YAML 1.1 or 1.2 would not take for this string. The library sees to the rest.
func styleOf(s string) goyaml.Style {
	if strings.ContainsFunc(s, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
		return goyaml.DoubleQuotedStyle
	}
	if strings.Contains(s, "\n") {
		// A block that begins or ends in more white space than one line break is easily misread.
		if line := strings.TrimSuffix(s, "\n"); line == "" || strings.TrimSpace(line) != line {
			return goyaml.DoubleQuotedStyle
		}
		return goyaml.LiteralStyle
	}
	for _, word := range [...]string{"yes", "no", "on", "off", "<<", "="} {
		if strings.EqualFold(s, word) {
			return goyaml.SingleQuotedStyle
		}
	}
	looksNumeric := strings.ContainsAny(s, "0123456789") && strings.Trim(s, "0123456789_:+-") == ""
	if looksNumeric || resolve(s).Kind() != value.KindString {
		return goyaml.SingleQuotedStyle
	}
	return 0
}
