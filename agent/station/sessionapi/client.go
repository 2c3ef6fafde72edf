package sessionapi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"temblor/agent/api"
	"temblor/agent/station/task"
)

// Client is the task.Sessions of a running process.
type Client struct{ API *api.Client }

func path(id, action string) string { return root + "/" + url.PathEscape(id) + action }

// refusal is one of package task's errors, in the server's words.
type refusal struct {
	error
	kind error
}

func (r refusal) Unwrap() error { return r.kind }

func recognise(err error) error {
	for _, kind := range []error{task.ErrNoFlow, task.ErrNoSession, task.ErrNotOpen} {
		if err != nil && strings.Contains(err.Error(), kind.Error()) {
			return refusal{err, kind}
		}
	}
	return err
}

// Open implements task.Sessions.
func (c Client) Open(ctx context.Context, flow string) (string, error) {
	o, err := api.Call[opening](ctx, c.API, http.MethodPost, root, opening{Flow: flow})
	return o.ID, recognise(err)
}

// Send implements task.Sessions.
func (c Client) Send(ctx context.Context, id string, lines []byte) error {
	body, err := c.API.Do(ctx, http.MethodPost, path(id, "/events"), bytes.NewReader(lines))
	if err != nil {
		return recognise(err)
	}
	defer body.Close()
	var s sent
	text, err := io.ReadAll(body)
	if err = cmp.Or(err, json.Unmarshal(text, &s)); s.Line > 0 {
		return &task.LineError{Line: s.Line, Cause: errors.New(s.Cause)}
	}
	return err
}

// Receive implements task.Sessions.
func (c Client) Receive(ctx context.Context, id string, deliver func(lines []byte) error) error {
	receipts, sign := io.Pipe()
	defer sign.Close()
	defer context.AfterFunc(ctx, func() { _ = sign.Close() })()
	body, err := c.API.Do(ctx, http.MethodPost, path(id, "/results"), receipts)
	if err != nil {
		return recognise(err)
	}
	defer body.Close()
	var lines []byte
	for in := bufio.NewReaderSize(body, smallBody); ; {
		line, err := in.ReadSlice('\n')
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return recognise(err)
		case len(line) > 1 || len(lines) > 0 && lines[len(lines)-1] != '\n':
			lines = append(lines, line...)
			continue
		}
		if err := deliver(lines); err != nil {
			return err
		}
		lines = lines[:0]
		_, _ = sign.Write([]byte{'\n'}) // if this fails, so does the next read, which says why
	}
}

// Close implements task.Sessions.
func (c Client) Close(ctx context.Context, id string, mode task.CloseMode) (task.Session, error) {
	request := closing{Mode: mode}
	if deadline, set := ctx.Deadline(); set {
		// The server does the timing, so that the closing begins however short that is.
		const slack = 10 * time.Second
		request.Timeout = max(time.Until(deadline), 1)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), request.Timeout+slack)
		defer cancel()
	}
	session, err := api.Call[task.Session](ctx, c.API, http.MethodPost, path(id, "/close"), request)
	if err == nil && session.State != task.Closed {
		err = context.DeadlineExceeded
	}
	return session, recognise(err)
}

// Show implements task.Sessions.
func (c Client) Show(ctx context.Context, id string) (task.Session, error) {
	session, err := api.Get[task.Session](ctx, c.API, path(id, ""))
	return session, recognise(err)
}

// List implements task.Sessions.
func (c Client) List(ctx context.Context) ([]task.Session, error) {
	return api.Get[[]task.Session](ctx, c.API, root)
}
