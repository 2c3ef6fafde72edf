package value

import "unsafe"

// Format is a wire format in whose text a container can wait until it is read.
// Formats are told apart by address, and hold no state.
type Format struct {
	// ExpandRecord adds the members of text, which its decoder validated, to the empty r.
	ExpandRecord func(r *Record, text string)
	// ExpandArray does the same for an array.
	ExpandArray func(a *Array, text string)
}

// Source is the text that a container was decoded from.
type Source struct {
	Text   string
	Format *Format
	// Verbatim means that an encoder of Format may copy Text as it is.
	Verbatim bool
}

// node is the head of both containers.
type node struct {
	arena    *Arena
	text     string
	format   *Format
	twin     unsafe.Pointer // the heap copy of a shared container, so that Keep copies it once
	verbatim bool
	pending  bool // text is not expanded yet
	shared   bool
}

// Arena returns the arena that the container's memory comes from.
func (n *node) Arena() *Arena { return n.arena }

// Format returns the format that the container was decoded from, or nil.
func (n *node) Format() *Format { return n.format }

// Verbatim returns the text of a container that came in format f and is unchanged, else "".
func (n *node) Verbatim(f *Format) string {
	if !n.verbatim || n.format != f {
		return ""
	}
	return n.text
}

// Spanning returns the stretch of the container's source that is first, one byte and second, if
// that is where they both lie, and the source is in format f. An edit does not affect it.
func (n *node) Spanning(f *Format, first, second string) string {
	address := func(s string) uintptr { return uintptr(unsafe.Pointer(unsafe.StringData(s))) }
	from, size := address(first)-address(n.text), uintptr(len(first)+1+len(second))
	if n.format != f || first == "" || second == "" || address(second) != address(first)+uintptr(len(first))+1 ||
		from >= uintptr(len(n.text)) || from+size > uintptr(len(n.text)) {
		return ""
	}
	return n.text[from : from+size]
}

// SetSource records the text that a decoder has just built the whole container from.
func (n *node) SetSource(s Source) { n.text, n.format, n.verbatim = s.Text, s.Format, s.Verbatim }

// adopt prepares v to be held by the container.
func (n *node) adopt(v Value) Value {
	if n.arena == nil {
		return Keep(v)
	}
	return v.Share()
}
