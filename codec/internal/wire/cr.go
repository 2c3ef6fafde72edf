package wire

import "errors"

// ErrBareCR refuses text whose lines would otherwise be read as one.
var ErrBareCR = errors.New("the lines end with CR alone: convert them to LF or CRLF")
