package otel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	service "temblor/ingest/http"
)

// prefixSize is the length of what comes before a gRPC message: whether it is compressed, and its size.
const prefixSize = 5

// unwrapCall makes a gRPC call look like a request whose body is the call's message.
func unwrapCall(w http.ResponseWriter, r *http.Request, timeout time.Duration) error {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(timeout))
	var prefix [prefixSize]byte
	if _, err := io.ReadFull(r.Body, prefix[:]); err != nil {
		return fmt.Errorf("reading the gRPC message: %w", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	if r.Header.Del("Content-Encoding"); prefix[0] != 0 {
		r.Header.Set("Content-Encoding", r.Header.Get("Grpc-Encoding"))
	}
	r.ContentLength = int64(binary.BigEndian.Uint32(prefix[1:]))
	r.Body = &soleMessage{r.Body, r.ContentLength}
	return nil
}

// soleMessage is a body that must be exactly as long as its prefix said.
type soleMessage struct {
	io.ReadCloser
	left int64
}

func (m *soleMessage) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	switch m.left -= int64(n); {
	case m.left < 0:
		return 0, errors.New("the call has more than one message")
	case m.left > 0 && errors.Is(err, io.EOF):
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// answerCall ends a gRPC call with the code that stands for an HTTP status, or for 0.
func answerCall(x service.Exchange, w http.ResponseWriter, status int, message string) {
	w.Header().Set("Grpc-Accept-Encoding", "gzip,zstd,deflate")
	if status == 0 {
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		x.Answer(http.StatusOK, grpcType, make([]byte, prefixSize))
		return
	}
	const invalidArgument, resourceExhausted, unimplemented, unavailable, unauthenticated = 3, 8, 12, 14, 16
	code := unavailable
	switch status {
	case http.StatusBadRequest:
		code = invalidArgument
	case http.StatusRequestEntityTooLarge:
		code = resourceExhausted
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusUnsupportedMediaType:
		code = unimplemented
	case http.StatusUnauthorized:
		code = unauthenticated
	}
	w.Header().Set("Grpc-Status", strconv.Itoa(code))
	w.Header().Set("Grpc-Message", strings.ReplaceAll(url.PathEscape(message), "%20", " "))
	x.Answer(http.StatusOK, grpcType, nil)
}
