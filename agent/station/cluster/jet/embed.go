package jet

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// Embed runs a server within the process. It stores in dir, syncs every write, and opens no socket.
func Embed(dir string, log *slog.Logger) (*Conn, error) {
	s, err := server.NewServer(&server.Options{
		ServerName: "temblor", DontListen: true, NoSigs: true,
		JetStream: true, StoreDir: dir, SyncAlways: true, DisableJetStreamBanner: true,
		// The only client is this process, which may be stopped for a while but is never gone.
		WriteDeadline: time.Hour,
	})
	if err != nil {
		return nil, err
	}
	logger := &serverLog{log: log.With("component", "jetstream")}
	s.SetLogger(logger, false, false)
	s.Start()
	if fatal := logger.fatal.Load(); fatal != nil {
		shutDown(s)
		return nil, errors.New("starting the embedded JetStream: " + *fatal)
	}
	nc, err := nats.Connect("", nats.InProcessServer(s), nats.MaxReconnects(-1), nats.Timeout(Patience))
	if err != nil {
		shutDown(s)
		return nil, fmt.Errorf("starting the embedded JetStream: %w", err)
	}
	c, err := newConn(nc)
	c.embedded = s
	return c, err
}

func shutDown(s *server.Server) {
	s.Shutdown()
	s.WaitForShutdown()
}

// serverLog implements server.Logger.
type serverLog struct {
	log   *slog.Logger
	fatal atomic.Pointer[string]
}

func (l *serverLog) Warnf(format string, v ...any)  { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l *serverLog) Errorf(format string, v ...any) { l.log.Error(fmt.Sprintf(format, v...)) }
func (l *serverLog) Fatalf(format string, v ...any) {
	l.fatal.Store(new(fmt.Sprintf(format, v...)))
	l.Errorf(format, v...)
}
func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}
