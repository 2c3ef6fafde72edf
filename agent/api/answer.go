package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// errorTrailer carries, quoted, the error that ended a streamed body.
const errorTrailer = "Temblor-Error"

// Error is a refusal or a failure, as it is sent.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an error that is answered with an HTTP status. Any other is answered with 500.
func Errorf(code int, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// ServeHTTP implements http.Handler.
func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if err == nil {
		return
	}
	if w.Header().Get("Trailer") == errorTrailer {
		w.Header().Set(errorTrailer, strconv.QuoteToASCII(fmt.Sprintf("%.3000s", err)))
		return
	}
	code := http.StatusInternalServerError
	if known, ok := errors.AsType[*Error](err); ok {
		code = known.Code
	}
	_ = Answer(w, r, code, Error{code, err.Error()})
}

func routes(mux *http.ServeMux) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
		return nil
	}
}

// Answer sends body as JSON, or as YAML if the request prefers it.
func Answer[T any](w http.ResponseWriter, r *http.Request, code int, body T) error {
	text, err := json.Marshal(body)
	text = append(text, '\n')
	contentType := "application/json"
	if before, _, found := strings.Cut(r.Header.Get("Accept"), "yaml"); err == nil && found && !strings.Contains(before, "json") {
		contentType = "application/yaml"
		text, err = asYAML(text)
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(code)
	_, _ = w.Write(text) // a client that has left needs no answer
	return nil
}

func asYAML(jsonText []byte) ([]byte, error) {
	var tree any
	if err := yaml.Unmarshal(jsonText, &tree); err != nil {
		return nil, err
	}
	return yaml.Marshal(tree)
}

// Decode reads a request's body, of up to limit bytes, as JSON or, if its type says so, as YAML.
func Decode[T any](w http.ResponseWriter, r *http.Request, limit int64) (body T, err error) {
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, Errorf(http.StatusRequestEntityTooLarge, "the body is over %d bytes", limit)
	}
	if err == nil && strings.Contains(r.Header.Get("Content-Type"), "yaml") {
		var tree any
		if err = yaml.Unmarshal(text, &tree); err == nil {
			text, err = json.Marshal(tree)
		}
	}
	if err == nil {
		err = json.Unmarshal(text, &body)
	}
	if err != nil {
		return body, Errorf(http.StatusBadRequest, "the body cannot be read: %v", err)
	}
	return body, nil
}

// Stream begins a successful answer, and returns a writer that sends each write at once. The
// request's body can still be read meanwhile.
func Stream(w http.ResponseWriter, contentType string) io.Writer {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Trailer", errorTrailer)
	w.WriteHeader(http.StatusOK)
	_ = control.Flush()
	return flusher{w, control}
}

type flusher struct {
	w       io.Writer
	control *http.ResponseController
}

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err == nil {
		err = f.control.Flush()
	}
	return n, err
}
