package graph

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"reflect"

	"temblor/codec/value"
	"temblor/pipeline/resolve"
	"temblor/pipeline/stdlib"
	"temblor/pipeline/syntax"
	"temblor/pipeline/window"
)

// fingerprint digests a plan's resolved trees, which hold its arguments, its constants and the
// functions that it calls, wherever they came from.
func fingerprint(p *Plan, behaviour []any) string {
	hash := sha256.New()
	for _, n := range p.nodes {
		fmt.Fprintf(hash, "%q %s %q\n", n.Name, n.Kind, n.port)
	}
	fmt.Fprintf(hash, "%q %v\n", p.Edges(), p.options.ExplicitErrors)
	(&digest{hash, map[any]int{}}).tree(reflect.ValueOf(behaviour))
	return hex.EncodeToString(hash.Sum(nil))
}

// Fingerprint is equal for programs that do the same. Any of them may be nil.
func Fingerprint(programs ...*resolve.Program) string {
	behaviour := make([]any, len(programs))
	for i, p := range programs {
		if p != nil {
			behaviour[i] = p.Body
		}
	}
	return fingerprint(new(Plan), behaviour)
}

type digest struct {
	io.Writer
	seen map[any]int // pointers, in the order of their first visit
}

func (d *digest) tree(v reflect.Value) {
	if !v.IsValid() {
		fmt.Fprint(d, "nil;")
		return
	}
	switch known := v.Interface().(type) {
	case syntax.Span, *stdlib.Function: // a call names its function
		return
	case value.Value:
		d.value(known)
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		d.tree(v.Elem())
	case reflect.Pointer:
		id, seen := d.seen[v.Interface()]
		if !seen {
			id = len(d.seen)
			d.seen[v.Interface()] = id
		}
		if fmt.Fprintf(d, "%s#%d;", v.Type(), id); !seen {
			d.tree(v.Elem())
		}
	case reflect.Slice:
		fmt.Fprintf(d, "[%d]", v.Len())
		for i := range v.Len() {
			d.tree(v.Index(i))
		}
	case reflect.Struct:
		for field, member := range v.Fields() {
			// These two are offsets into the source.
			if field.IsExported() && field.Name != "LastRead" && field.Name != "Resumes" {
				d.tree(member)
			}
		}
	default:
		fmt.Fprintf(d, "%#v;", v.Interface())
	}
}

// value differs from a group's key in minding the order of a record's keys.
func (d *digest) value(v value.Value) {
	switch v.Kind() {
	case value.KindArray:
		fmt.Fprintf(d, "[%d]", v.Array().Len())
		for _, item := range v.Array().Items() {
			d.value(item)
		}
	case value.KindRecord:
		fmt.Fprintf(d, "{%d}", v.Record().Len())
		for _, field := range v.Record().Fields() {
			fmt.Fprintf(d, "%q", field.Key)
			d.value(field.Value)
		}
	default:
		fmt.Fprintf(d, "%s;", window.AppendKey(nil, v))
	}
}
