package compression

import (
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

const deflateWindow = 32 << 10

type gzipReader struct{ gzip.Reader }

func (r *gzipReader) member(d *Decompressor, out io.Writer) error {
	if d.skipPadding() {
		return nil
	}
	d.window = deflateWindow
	if err := r.Reset(d.in); err != nil {
		return err
	}
	r.Multistream(false)
	return d.pump(out, &r.Reader)
}

type zlibReader struct{ reader io.Reader }

func (r *zlibReader) member(d *Decompressor, out io.Writer) (err error) {
	d.window = deflateWindow
	if used, ok := r.reader.(zlib.Resetter); ok {
		err = used.Reset(d.in, nil)
	} else {
		r.reader, err = zlib.NewReader(d.in)
	}
	if err != nil {
		return err
	}
	return d.pump(out, r.reader)
}
