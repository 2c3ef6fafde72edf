package socket

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/panjf2000/gnet/v2"
	"github.com/panjf2000/gnet/v2/pkg/pool/goroutine"

	"temblor/ingest/listen"
	_ "temblor/ingest/socket/gnetenv" // for its effect on gnet
	"temblor/pipeline/connector"
)

// patience is how long a loop waits for one stream before it parks the connection. Workers that
// are merely busy make room sooner.
const patience = 5 * time.Millisecond

// loop is one gnet event loop. Its fields belong to the loop's goroutine.
type loop struct {
	gnet.BuiltinEventEngine
	server  *server
	client  *gnet.Client
	pacer   listen.Pacer
	napping bool // a nap is queued for the end of the turn
}

// quietenGnet stops the timers of a goroutine pool that gnet starts with the program, and that
// would wake an idle agent twice a second. Nothing here uses the pool.
func quietenGnet() { goroutine.DefaultWorkerPool.Release() }

func startLoop(s *server) (l *loop, err error) {
	l = &loop{server: s, pacer: s.pacer}
	l.client, err = gnet.NewClient(l, gnet.WithNumEventLoop(1), gnet.WithReadBufferCap(2*connector.ReadSize),
		gnet.WithTCPNoDelay(gnet.TCPDelay), // which leaves the socket as it is
		gnet.WithLogger(gnetLog{s.env.Log}))
	if err != nil {
		return nil, err
	}
	l.pacer.Alarm = listen.NewAlarm()
	if err = l.client.Start(); err != nil {
		l.pacer.Alarm.Close()
	}
	return l, err
}

func (l *loop) stop() error {
	defer l.pacer.Alarm.Close()
	return l.client.Stop()
}

// enrolment tells the enroller whether the loop took the connection, which gnet does not always.
type enrolment struct {
	connection *connection
	opened     bool
}

func (l *loop) enrol(c *connection, conn net.Conn) bool {
	// gnet recycles the memory of an IPv6 zone's name, which here belongs to package net.
	if address, tcp := conn.RemoteAddr().(*net.TCPAddr); tcp {
		address.Zone = strings.Clone(address.Zone)
	}
	if address, tcp := conn.LocalAddr().(*net.TCPAddr); tcp {
		address.Zone = strings.Clone(address.Zone)
	}
	e := &enrolment{connection: c}
	_, _ = l.client.EnrollContext(conn, e)
	return e.opened
}

// OnOpen implements gnet.EventHandler.
func (*loop) OnOpen(conn gnet.Conn) ([]byte, gnet.Action) {
	e := conn.Context().(*enrolment)
	e.opened = true
	conn.SetContext(e.connection)
	return nil, gnet.None
}

// OnTraffic implements gnet.EventHandler.
func (l *loop) OnTraffic(conn gnet.Conn) gnet.Action {
	c := conn.Context().(*connection)
	chunk, _ := conn.Next(-1)
	if !l.server.in.Admitted() {
		_ = l.server.in.Wait(l.server.ctx) // it was paused, or others filled it, while the loop was idle
	}
	c.stream.Write(chunk)
	c.stream.Flush()
	if c.stream.Lost() {
		return gnet.Close
	}
	if !c.stream.Admitted() && !l.await(c) && l.park(c, conn) {
		return gnet.Close
	}
	if l.pacer.Note(len(chunk)) && !l.napping {
		// gnet runs queued tasks once it has served every connection that is ready.
		l.napping = conn.EventLoop().Execute(l.server.ctx, l) == nil
	}
	if l.pacer.Sparse() && l.singleOut(c, conn) {
		return gnet.Close
	}
	return gnet.None
}

// singleOut prepares a connection that trickles to leave for a goroutine of its own, if one is free.
// A loop sleeps in a system call, so each event there also wakes the Go runtime's own threads.
func (l *loop) singleOut(c *connection, conn gnet.Conn) bool {
	select {
	case l.server.singles <- struct{}{}:
	default:
		return false
	}
	if c.single = l.detach(c, conn); !c.single {
		<-l.server.singles
	}
	return c.single
}

// detach prepares a connection to outlive the loop's descriptor, if another is to be had.
func (l *loop) detach(c *connection, conn gnet.Conn) bool {
	if c.wire == nil {
		fd, err := duplicate(conn.Fd())
		if err != nil {
			return false
		}
		l.server.holdDescriptor(c, fd)
	}
	c.parked = true
	return true
}

// Run implements gnet.Runnable.
func (l *loop) Run(context.Context) error {
	l.napping = false
	l.pacer.Nap()
	return nil
}

// await reports whether the connection's stream is admitted again soon after the source is.
func (l *loop) await(c *connection) bool {
	if l.server.in.Wait(l.server.ctx) != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(l.server.ctx, patience)
	defer cancel()
	return c.stream.Wait(ctx) == nil
}

// park detaches a connection. If it cannot, it can only wait, with the whole loop.
func (l *loop) park(c *connection, conn gnet.Conn) bool {
	for !l.detach(c, conn) {
		if l.server.ctx.Err() != nil {
			return true // OnClose salvages it in place
		} else if l.await(c) {
			return false
		}
	}
	return true
}

// OnClose implements gnet.EventHandler. Stopping a loop closes its connections with no error,
// whatever they have waiting.
func (l *loop) OnClose(conn gnet.Conn, cause error) gnet.Action {
	c := conn.Context().(*connection)
	if c.stream.Lost() {
		cause = errLost
	}
	if cause == nil && !c.parked && listen.Readable(conn.Fd(), 0) {
		if l.park(c, conn); !c.parked {
			cause = l.server.wires.Salvage(conn.Fd(), c.stream, c.write)
		}
	}
	if c.parked {
		go l.server.resume(c)
	} else {
		l.server.finish(c, cause)
	}
	return gnet.None
}

// gnetLog keeps gnet off standard output, where events may be going.
type gnetLog struct{ log *slog.Logger }

func (gnetLog) Debugf(string, ...any) {}
func (gnetLog) Infof(string, ...any)  {}

func (g gnetLog) Warnf(format string, args ...any)  { g.log.Warn(fmt.Sprintf(format, args...)) }
func (g gnetLog) Errorf(format string, args ...any) { g.log.Error(fmt.Sprintf(format, args...)) }
func (g gnetLog) Fatalf(format string, args ...any) { g.Errorf(format, args...) }
