// Package api is how a running process is watched and controlled: HTTP on a Unix socket that only
// its owner can open and, with fewer rights, on TCP.
//
// A [Server] has one table of routes, each with an [Access]. The control socket serves them all.
// TCP serves the public ones to anyone, the guarded ones to the holder of the token, and the rest
// to nobody. A [Client] finds the control socket by itself.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// Access says who may use a route.
type Access int

const (
	// Owner routes are on the control socket alone.
	Owner Access = iota
	// Guarded routes change something or show events. On TCP they need the token.
	Guarded
	// Public routes show names and figures.
	Public
)

// Handler answers a request. An error that it returns reaches a [Client] even if the body has begun.
// The request's context ends when the client leaves or the server closes.
type Handler func(w http.ResponseWriter, r *http.Request) error

// Server serves routes. They may be added at any time.
type Server struct {
	log          *slog.Logger
	control, tcp http.ServeMux
	token        string
	life         context.Context
	end          context.CancelFunc
	servers      []*http.Server
	serving      sync.WaitGroup
	leftovers    []string // files to remove at the end
}

// NewServer returns a server with no routes, which listens nowhere.
func NewServer(log *slog.Logger) *Server {
	s := &Server{log: log}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Handle adds a route. The pattern is an [http.ServeMux]'s, such as "POST /v1/sessions/{id}".
func (s *Server) Handle(access Access, pattern string, h Handler) {
	s.control.Handle(pattern, h)
	if access == Public {
		s.tcp.Handle(pattern, h)
	} else {
		s.tcp.Handle(pattern, s.guard(access, h))
	}
}

func (s *Server) serve(listener net.Listener, server *http.Server) {
	server.BaseContext = func(net.Listener) context.Context { return s.life }
	server.ErrorLog = slog.NewLogLogger(s.log.Handler(), slog.LevelWarn)
	s.servers = append(s.servers, server)
	s.serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the API has stopped; the flows go on", "error", err)
		}
	})
}

// Close ends the requests in hand, giving them a moment to say so, and stops listening.
func (s *Server) Close() {
	s.end()
	moment, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	for _, server := range s.servers {
		if server.Shutdown(moment) != nil {
			_ = server.Close()
		}
	}
	s.serving.Wait()
	s.removeSocket()
}
