package frame

// Succeed follows Resume. It closes start, a Reader of the same Decoding that was given the first
// bytes of the stream, and takes over what the codec's splitter learnt from them.
func (r *Reader) Succeed(start *Reader) {
	theirs := start.first
	start.Close()
	for ours := r.first; ours != nil && theirs != nil; ours, theirs = ours.base().next, theirs.base().next {
		if s, splits := ours.(*splitter); splits {
			s.split = theirs.(*splitter).split
		}
	}
}
