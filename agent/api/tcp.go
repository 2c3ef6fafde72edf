package api

import (
	"context"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/netutil"
)

const (
	// A client on TCP gets this long to send its request, and again to take each part of the answer.
	patience       = 10 * time.Second
	maxConnections = 128
	maxHeaderBytes = 16 << 10
)

// ListenTCP serves the public routes on address and, if token is not "", the guarded ones too. It
// returns the address that it bound. Call it at most once.
func (s *Server) ListenTCP(address, token string) (net.Addr, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if host == "" {
		host = "127.0.0.1"
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	s.token = token
	handler := routes(&s.tcp)
	if bound, ok := listener.Addr().(*net.TCPAddr); ok && bound.IP.IsLoopback() {
		handler = s.refuseOtherNames(host, handler)
	}
	s.serve(netutil.LimitListener(listener, maxConnections), &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaderBytes, ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: patience,
	})
	return listener.Addr(), nil
}

// refuseOtherNames keeps out web pages whose own name has been made to resolve to loopback.
func (s *Server) refuseOtherNames(own string, next Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		name := r.Host
		if host, _, err := net.SplitHostPort(name); err == nil {
			name = host
		}
		_, err := netip.ParseAddr(strings.Trim(name, "[]"))
		if err != nil && name != "" && !strings.EqualFold(name, "localhost") && !strings.EqualFold(name, own) && !s.hasToken(r) {
			return Errorf(http.StatusForbidden, "ask for this API by its IP address or as localhost, or send the token")
		}
		return next(w, r)
	}
}

func (s *Server) guard(access Access, next Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		switch {
		case access == Owner:
			return Errorf(http.StatusForbidden, "this is only served on the control socket")
		case s.token == "":
			return Errorf(http.StatusForbidden, "without --api-token-file, this is only served on the control socket")
		case !s.hasToken(r):
			w.Header().Set("WWW-Authenticate", "Bearer")
			return Errorf(http.StatusUnauthorized, "this needs the header `Authorization: Bearer TOKEN`")
		default:
			return next(w, r)
		}
	}
}

func (s *Server) hasToken(r *http.Request) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return s.token != "" && strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(given), []byte(s.token)) == 1
}
