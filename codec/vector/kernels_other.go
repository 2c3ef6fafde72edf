//go:build !amd64 || noasm

package vector

// Suits reports whether a kernel may read text.
func Suits(string) bool { return false }

// Index returns the position of the first member in text, or its length.
func (s *Set) Index(text string) int { return s.indexPortably(text) }

// Mark marks the members in text. room has MarksSize bytes.
func (s *Set) Mark(room []byte, text string) Marks {
	s.markPortably(room[:MarksSize(len(text))], text)
	return MarksIn(room)
}

// Find returns the positions of c in data, which has at most Stretch bytes.
func (p *Positions) Find(data []byte, c byte) []uint16 { return p[:p.findPortably(0, data, 0, c)] }
