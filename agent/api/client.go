package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"

	"temblor/agent/statedir"
)

// errGone means that the process ended in the middle of an answer.
var errGone = errors.New("the connection to the agent was lost")

// Client talks to a running process on its control socket.
type Client struct {
	// Socket is the control socket's path.
	Socket string
	http   http.Client
}

// Find returns a client for the process that has the state folder named by stateDir or the
// environment. If neither names one, it tries the user's own and then the packaged service's.
func Find(stateDir string) (*Client, error) {
	state := statedir.Find(stateDir)
	if state.Chosen {
		return FindIn(state.Path)
	}
	return FindIn(state.Path, "/run/temblor", statedir.Packaged)
}

// FindIn returns a client for the first of folders in which a control socket answers.
func FindIn(folders ...string) (*Client, error) {
	var tried []string
	var denied string
	for _, folder := range folders {
		if folder == "" {
			continue
		}
		path := filepath.Join(folder, SocketName)
		conn, err := dial(context.Background(), path)
		if err == nil {
			_ = conn.Close()
			connect := func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, path) }
			return &Client{path, http.Client{Transport: &http.Transport{DialContext: connect, DisableCompression: true}}}, nil
		}
		if errors.Is(err, fs.ErrPermission) {
			denied = cmp.Or(denied, path)
		}
		tried = append(tried, folder)
	}
	if denied != "" {
		return nil, fmt.Errorf("%w to open %s; run this as the agent's user, or with sudo", fs.ErrPermission, denied)
	}
	return nil, fmt.Errorf("no temblor is running: no control socket answers in %s; start `temblor server run`, or give its --state-dir",
		strings.Join(tried, ", "))
}

// Do sends a request, whose body may be nil or still being written, and returns the answer's body
// as it arrives. A refusal is an [*Error], and so is a failure part-way, which Read returns.
func (c *Client) Do(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://localhost"+path, body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", errGone, errors.Unwrap(err)))
	}
	if response.StatusCode < http.StatusBadRequest {
		return answerBody{response}, nil
	}
	defer response.Body.Close()
	refusal := &Error{Code: response.StatusCode}
	if json.NewDecoder(response.Body).Decode(refusal) != nil || refusal.Message == "" {
		refusal.Message = fmt.Sprintf("the process at %s answered %s %s with %s", c.Socket, method, request.URL.Path, response.Status)
	}
	return nil, refusal
}

// Get returns the JSON answer to a GET.
func Get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return decoded[T](c.Do(ctx, http.MethodGet, path, nil))
}

// Call sends body as JSON, and returns the JSON answer.
func Call[T, B any](ctx context.Context, c *Client, method, path string, body B) (answer T, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	return decoded[T](c.Do(ctx, method, path, bytes.NewReader(text)))
}

func decoded[T any](body io.ReadCloser, err error) (T, error) {
	var answer T
	if err != nil {
		return answer, err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	return answer, err
}

type answerBody struct{ response *http.Response }

func (b answerBody) Close() error { return b.response.Body.Close() }

func (b answerBody) Read(p []byte) (int, error) {
	n, err := b.response.Body.Read(p)
	if errors.Is(err, io.EOF) {
		if message, malformed := strconv.Unquote(b.response.Trailer.Get(errorTrailer)); malformed == nil {
			err = &Error{http.StatusInternalServerError, message}
		}
	} else if err != nil {
		err = cmp.Or(b.response.Request.Context().Err(), errGone)
	}
	return n, err
}
