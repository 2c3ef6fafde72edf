package yaml

import (
	"errors"
	"fmt"
	"io"
	"strings"

	goyaml "go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"temblor/codec"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

func decode(frame []byte, in *codec.Input, limits codec.Limits) (value.Value, error) {
	text := wire.Text(frame, in)
	if len(text) > limits.Memory/bytesPerNode && countNodes(text) > limits.Memory/bytesPerNode {
		return value.Null(), wire.TooManyValues(limits)
	}
	root, err := parse(text, limits)
	if err != nil {
		return value.Null(), err
	}
	b := builder{arena: in.Arena, limits: limits}
	return b.value(root, 0)
}

// countNodes estimates the nodes from the indicators, before the library spends memory on them.
func countNodes(text string) (n int) {
	for _, indicator := range [...]string{",", "[", "{", ": ", ":\n", ":\r", "- ", "-\n", "-\r", "? ", "?\n", "?\r"} {
		n += strings.Count(text, indicator)
	}
	return n
}

// parse returns the root of the one document in text that is not empty.
func parse(text string, limits codec.Limits) (root *goyaml.Node, err error) {
	tooDeep := false
	loader, err := goyaml.NewLoader(strings.NewReader(text), goyaml.WithPlugin(loaderlimits.New(
		loaderlimits.DepthFunc(func(depth int, _ *loaderlimits.DepthContext) error {
			if tooDeep = depth > limits.Depth; tooDeep {
				return limits.TooDeep()
			}
			return nil
		}))))
	for err == nil {
		var document goyaml.Node
		if err = loader.Load(&document); err != nil || isEmpty(&document) {
			continue
		}
		if root != nil {
			return nil, errors.New("the frame holds more than one document")
		}
		root = document.Content[0]
	}
	switch syntax, isSyntax := errors.AsType[*goyaml.LoadError](err); {
	case tooDeep:
		return nil, limits.TooDeep()
	case isSyntax:
		return nil, fmt.Errorf("line %d, column %d of the document: %s", syntax.Mark.Line, syntax.Mark.Column, syntax.Message)
	case !errors.Is(err, io.EOF):
		return nil, err
	case root == nil:
		return nil, codec.ErrNoEvent
	}
	return root, nil
}

func isEmpty(document *goyaml.Node) bool {
	if len(document.Content) == 0 {
		return true
	}
	root := document.Content[0]
	return root.Kind == goyaml.ScalarNode && root.Value == "" && root.Style == 0
}

// builder turns nodes into values.
type builder struct {
	arena   *value.Arena
	limits  codec.Limits
	anchors map[*goyaml.Node]anchored
	size    int // so far, with every alias written out
	merged  int // fields that `<<` has copied
	deepest int
}

// anchored is a finished value that aliases may refer to.
type anchored struct {
	value        value.Value
	size, height int
}

func faultAt(n *goyaml.Node, err error) error {
	return fmt.Errorf("line %d, column %d of the document: %w", n.Line, n.Column, err)
}

func (b *builder) value(n *goyaml.Node, depth int) (value.Value, error) {
	if n.Kind == goyaml.AliasNode {
		return b.alias(n, depth)
	}
	if n.Anchor == "" {
		return b.build(n, depth)
	}
	size, deepest := b.size, b.deepest
	b.deepest = depth
	v, err := b.build(n, depth)
	if b.anchors == nil {
		b.anchors = map[*goyaml.Node]anchored{}
	}
	b.anchors[n] = anchored{v.Share(), b.size - size, b.deepest - depth}
	b.deepest = max(b.deepest, deepest)
	return v, err
}

func (b *builder) alias(n *goyaml.Node, depth int) (value.Value, error) {
	target, finished := b.anchors[n.Alias]
	b.size, b.deepest = b.size+target.size, max(b.deepest, depth+target.height)
	switch {
	case !finished:
		return value.Null(), faultAt(n, errors.New("the alias is within its own anchor, or refers to none"))
	case b.size > b.limits.Event:
		return value.Null(), faultAt(n, fmt.Errorf("with its aliases written out, %w", b.limits.EventTooLarge()))
	case b.deepest > b.limits.Depth:
		return value.Null(), faultAt(n, b.limits.TooDeep())
	}
	return target.value, nil
}

func (b *builder) build(n *goyaml.Node, depth int) (value.Value, error) {
	b.size += 1 + len(n.Value)
	if n.Kind == goyaml.ScalarNode {
		v, err := scalar(n)
		if err != nil {
			err = faultAt(n, err)
		}
		return v, err
	}
	if b.deepest = max(b.deepest, depth+1); depth >= b.limits.Depth {
		return value.Null(), faultAt(n, b.limits.TooDeep())
	}
	if n.Kind == goyaml.MappingNode {
		return b.record(n.Content, depth+1)
	}
	array := b.arena.NewArray(len(n.Content))
	for _, child := range n.Content {
		item, err := b.value(child, depth+1)
		if err != nil {
			return item, err
		}
		array.AppendDecoded(item)
	}
	return array.Value(), nil
}

func (b *builder) record(pairs []*goyaml.Node, depth int) (value.Value, error) {
	record := b.arena.NewRecord(len(pairs) / 2)
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		key := pairs[0]
		if _, err := b.value(key, depth); err != nil {
			return value.Null(), err
		}
		if key.Kind == goyaml.AliasNode {
			key = key.Alias
		}
		v, err := b.value(pairs[1], depth)
		switch {
		case err != nil:
			return v, err
		case key.Kind != goyaml.ScalarNode:
			return v, faultAt(key, errors.New("a key cannot be a mapping or a sequence"))
		case key.Value != "<<" || key.Style != 0:
			record.Set(key.Value, v)
		default:
			if err := b.merge(record, v); err != nil {
				return v, faultAt(key, err)
			}
		}
	}
	return record.Value(), nil
}

// merge gives record the keys that it lacks from a mapping, or from each of several in turn.
func (b *builder) merge(record *value.Record, from value.Value) error {
	sources := []value.Value{from}
	if from.Array() != nil {
		sources = from.Array().Items()
	}
	for _, source := range sources {
		if source.Record() == nil {
			return errors.New("`<<` needs a mapping, or a sequence of them")
		}
		if b.merged += source.Record().Len(); b.merged > b.limits.Memory/bytesPerNode {
			return wire.TooManyValues(b.limits)
		}
		for _, f := range source.Record().Fields() {
			if _, present := record.Get(f.Key); !present {
				record.Set(f.Key, f.Value)
			}
		}
	}
	return nil
}
