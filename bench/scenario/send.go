package scenario

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
)

const (
	// datagramLines keeps a datagram of statsd within an Ethernet frame.
	datagramLines = 40
	// burst is how many such datagrams fit, with room to spare, in a socket's default buffer.
	burst = 64
)

// cut divides one round of input into its writes, which go to the streams in turn.
func (t Transport) cut(input []string) ([][]byte, error) {
	count := max(1, t.Streams)
	switch {
	case t.WriteEach:
		count = len(input)
	case t.Datagrams:
		count = (len(input) + datagramLines - 1) / datagramLines
	}
	writes := make([][]byte, min(count, len(input)))
	for i := range writes {
		var err error
		if writes[i], err = compress(Join(input[i*len(input)/len(writes):(i+1)*len(input)/len(writes)]), t.Compressed); err != nil {
			return nil, err
		}
	}
	return writes, nil
}

func compress(data []byte, algorithm string) ([]byte, error) {
	var (
		packed bytes.Buffer
		w      io.WriteCloser
		err    error
	)
	switch algorithm {
	case "gzip":
		w = gzip.NewWriter(&packed)
	case "zstd":
		if w, err = zstd.NewWriter(&packed); err != nil {
			return nil, err
		}
	default:
		return data, nil
	}
	_, err = w.Write(data)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

// WriteRounds makes a file that holds round so many times.
func WriteRounds(path string, round []byte, rounds int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	for n := 0; n < rounds && err == nil; n++ {
		_, err = file.Write(round)
	}
	return errors.Join(err, file.Close())
}

func (r *run) writeFiles() error {
	err := os.Mkdir(filepath.Join(r.Dir, "logs"), 0o700)
	for i := 0; i < len(r.writes) && err == nil; i++ {
		err = WriteRounds(filepath.Join(r.Dir, "logs", fmt.Sprint(i, ".log")), r.writes[i], r.Rounds)
	}
	return err
}

// connect opens a stream to the agent, as soon as that listens. It is closed when ctx ends.
func (r *run) connect(ctx context.Context) (conn net.Conn, err error) {
	network := "tcp"
	if r.Datagrams {
		network = "udp"
	}
	listens := poll(ctx, func() bool {
		if r.Datagrams {
			if _, bound := unread(r.In); !bound {
				return false
			}
		}
		conn, err = net.Dial(network, fmt.Sprint(loopback, ":", r.In))
		return err == nil
	})
	if !listens {
		return nil, errors.Join(errors.New("the agent did not listen"), err)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if r.TLS {
		return tls.Client(conn, r.secure), nil
	}
	return conn, nil
}

func (r *run) send(ctx context.Context, first net.Conn) error {
	conns := []net.Conn{first}
	for len(conns) < min(r.Streams, len(r.writes)) {
		conn, err := r.connect(ctx)
		if err != nil {
			return err
		}
		conns = append(conns, conn)
	}
	for sent := range r.Rounds {
		if err := r.await(ctx, sent+1-r.ahead); err != nil {
			return err
		}
		for i, data := range r.writes {
			r.pace(ctx, i)
			if _, err := conns[i%len(conns)].Write(data); err != nil {
				return err
			}
		}
	}
	return nil
}

// pace returns when it is time for write i of a round.
func (r *run) pace(ctx context.Context, i int) {
	switch {
	case r.Datagrams && i%burst == 0:
		poll(ctx, func() bool {
			queued, _ := unread(r.In)
			return queued == 0
		})
	case r.Rate > 0:
		if i > 0 {
			// time.Sleep would round up to a millisecond, and send in bursts.
			due := r.sentAt[0].Add(time.Duration(i) * time.Second / time.Duration(r.Rate))
			for wait := time.Until(due); wait > 0; wait = time.Until(due) {
				_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(wait))), nil)
			}
		}
		r.sentAt = append(r.sentAt, time.Now())
	}
}

// poll waits until holds does, and reports whether that was before ctx ended.
func poll(ctx context.Context, holds func() bool) bool {
	for !holds() {
		if ctx.Err() != nil {
			return false
		}
		time.Sleep(time.Millisecond)
	}
	return true
}
