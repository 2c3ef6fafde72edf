// Package sessionapi serves a task.Sessions on the control socket, and is one for the process at the other end.
//
// Results travel on one request that runs both ways. The server ends each delivery with an empty
// line, and lets go of it only when the client has answered that with a byte.
package sessionapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"temblor/agent/api"
	"temblor/agent/station/task"
)

const (
	root = "/v1/sessions"
	// largestSend is more than the largest event that any setting allows.
	largestSend = 1<<30 + 1<<20
)

type opening struct {
	Flow string `json:"flow,omitempty"`
	ID   string `json:"id,omitempty"`
}

type closing struct {
	Mode task.CloseMode `json:"mode"`
	// Timeout is how long to wait for the end, or 0 for as long as it takes.
	Timeout time.Duration `json:"timeout_ns,omitempty"`
}

// sent is the answer to a send. Line is set if that line was the cause of a refusal.
type sent struct {
	Line  int    `json:"line,omitempty"`
	Cause string `json:"cause,omitempty"`
}

type handlers struct{ task.Sessions }

// Mount serves sessions on a server's control socket.
func Mount(server *api.Server, sessions task.Sessions) {
	h := handlers{sessions}
	for pattern, handle := range map[string]api.Handler{
		"POST " + root:                   h.open,
		"GET " + root:                    h.list,
		"GET " + root + "/{id}":          h.show,
		"POST " + root + "/{id}/events":  h.send,
		"POST " + root + "/{id}/results": h.receive,
		"POST " + root + "/{id}/close":   h.close,
	} {
		server.Handle(api.Owner, pattern, func(w http.ResponseWriter, r *http.Request) error { return withStatus(handle(w, r)) })
	}
}

func withStatus(err error) error {
	switch {
	case errors.Is(err, task.ErrNoFlow), errors.Is(err, task.ErrNoSession):
		return api.Errorf(http.StatusNotFound, "%v", err)
	case errors.Is(err, task.ErrNotOpen):
		return api.Errorf(http.StatusConflict, "%v", err)
	case errors.Is(err, context.Canceled):
		return api.Errorf(http.StatusServiceUnavailable, "the agent is stopping")
	default:
		return err
	}
}

func answer[T any](w http.ResponseWriter, r *http.Request, body T, err error) error {
	if err != nil {
		return err
	}
	return api.Answer(w, r, http.StatusOK, body)
}

const smallBody = 64 << 10

func (h handlers) open(w http.ResponseWriter, r *http.Request) error {
	o, err := api.Decode[opening](w, r, smallBody)
	if err == nil {
		o.ID, err = h.Open(r.Context(), o.Flow)
	}
	return answer(w, r, o, err)
}

func (h handlers) list(w http.ResponseWriter, r *http.Request) error {
	list, err := h.List(r.Context())
	return answer(w, r, list, err)
}

func (h handlers) show(w http.ResponseWriter, r *http.Request) error {
	session, err := h.Show(r.Context(), r.PathValue("id"))
	return answer(w, r, session, err)
}

func (h handlers) send(w http.ResponseWriter, r *http.Request) error {
	lines, err := io.ReadAll(http.MaxBytesReader(w, r.Body, largestSend))
	if err == nil {
		err = h.Send(r.Context(), r.PathValue("id"), lines)
	}
	if bad, ok := errors.AsType[*task.LineError](err); ok {
		return answer(w, r, sent{bad.Line, bad.Cause.Error()}, nil)
	}
	return answer(w, r, sent{}, err)
}

func (h handlers) close(w http.ResponseWriter, r *http.Request) error {
	c, err := api.Decode[closing](w, r, smallBody)
	if err != nil {
		return err
	}
	ctx := r.Context()
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Timeout)
		defer cancel()
	}
	session, err := h.Close(ctx, r.PathValue("id"), c.Mode)
	if errors.Is(err, context.DeadlineExceeded) && session.ID != "" {
		err = nil // its state says that it is not closed
	}
	return answer(w, r, session, err)
}

func (h handlers) receive(w http.ResponseWriter, r *http.Request) error {
	out := api.Stream(w, "application/x-ndjson")
	ctx, cancel := context.WithCancel(r.Context())
	receipts := make(chan struct{}, 1)
	// Reading all the time is also how a client that has left is noticed.
	go func() {
		defer close(receipts)
		defer cancel()
		for receipt := make([]byte, 1); ; {
			if _, err := io.ReadFull(r.Body, receipt); err != nil {
				return
			}
			select {
			case receipts <- struct{}{}:
			case <-ctx.Done():
				return
			}
		}
	}()
	defer func() {
		cancel()
		_ = http.NewResponseController(w).SetReadDeadline(time.Now())
		for range receipts { // the body must not be read once the handler has returned
		}
	}()
	return h.Receive(ctx, r.PathValue("id"), func(lines []byte) error {
		for _, part := range [][]byte{lines, {'\n'}} {
			if _, err := out.Write(part); err != nil {
				return err
			}
		}
		if _, received := <-receipts; !received {
			return context.Canceled
		}
		return nil
	})
}
