package transport

import (
	"bytes"
	"context"
	"crypto/rand"
	"sync"
)

type localSettings struct{}

func (localSettings) open(Pipe) (Transport, error) {
	return &local{sessions: map[string]map[string][]byte{}}, nil
}

// local keeps payloads in RAM, by session and ticket. They last as long as the process.
type local struct {
	mu       sync.Mutex
	sessions map[string]map[string][]byte
}

func (l *local) Put(_ context.Context, lane Lane, payloads [][]byte) ([][]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sessions[lane.Session] == nil {
		l.sessions[lane.Session] = map[string][]byte{}
	}
	tickets := make([][]byte, len(payloads))
	for i, payload := range payloads {
		ticket := rand.Text()
		l.sessions[lane.Session][ticket], tickets[i] = bytes.Clone(payload), []byte(ticket)
	}
	return tickets, nil
}

func (l *local) Read(lane Lane) Reader { return &localReader{local: l, session: lane.Session} }

func (l *local) Drop(_ context.Context, session string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.sessions, session)
	return nil
}

func (*local) Destroy(context.Context) error { return nil }
func (*local) Close()                        {}

type localReader struct {
	*local
	session string
	got     []string
}

func (r *localReader) Get(_ context.Context, ticket []byte) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	payload, ok := r.sessions[r.session][string(ticket)]
	if !ok {
		return nil, ErrLost
	}
	r.got = append(r.got, string(ticket))
	return bytes.Clone(payload), nil
}

func (r *localReader) Done() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, ticket := range r.got {
		delete(r.sessions[r.session], ticket)
	}
	r.got = nil
}
