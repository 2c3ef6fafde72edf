package compression

import (
	"bufio"
	"errors"
	"io"
	"reflect"

	"github.com/andybalholm/brotli"
)

const largestBrotliWindow = 16 << 20

// brotliReader finds the end of a stream, which the library does not tell. It lends the library
// what is buffered, and consumes only as much as the library used.
type brotliReader struct {
	decoder *brotli.Reader
	// unread is the library's own slice of input that it has yet to use.
	unread reflect.Value
	in     *bufio.Reader
	lent   int
}

// Read lends the library more input. It never waits, but says EOF, to which the library answers
// with whether its stream is complete.
func (r *brotliReader) Read(p []byte) (int, error) {
	r.consume(r.lent)
	ahead, _ := r.in.Peek(r.in.Buffered())
	if r.lent = copy(p, ahead); r.lent == 0 {
		return 0, io.EOF
	}
	return r.lent, nil
}

func (r *brotliReader) consume(n int) {
	_, _ = r.in.Discard(n) // It is buffered.
	r.lent = 0
}

func (r *brotliReader) member(d *Decompressor, out io.Writer) error {
	if r.decoder == nil {
		r.decoder, r.in = brotli.NewReader(r), d.in
		r.unread = reflect.ValueOf(r.decoder).Elem().FieldByName("in")
	}
	d.window = largestBrotliWindow
	if err := r.decoder.Reset(r); err != nil {
		return err
	}
	for {
		switch err := d.pump(out, r.decoder); {
		case err == nil:
			return nil
		case err.Error() == "brotli: excessive input":
			r.consume(r.lent - r.unread.Len())
			return nil
		case !errors.Is(err, io.ErrUnexpectedEOF):
			return err
		}
		if _, err := d.in.Peek(1); err != nil {
			return err
		}
	}
}
