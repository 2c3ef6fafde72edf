package file

import (
	"context"
	"errors"
	"io"
	"syscall"

	"temblor/egress/deliver"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

// ClosedPipeStatus is the exit status asked for when the reader of a standard stream has gone. It is
// what a shell reports of any other program that this befalls.
const ClosedPipeStatus = 128 + int(syscall.SIGPIPE)

// Stdio fills in the sink half of a `stdio` connector.
func Stdio(env *connector.Env, c *connector.Connector) {
	c.Sink, c.ByteStream, c.Inputs = standard{env, env.Stdout}, true, []string{"stdout", "stderr"}
	c.NewAddresser = func() connector.Addresser { return byPort{} }
}

// NewWriter returns a sink that treats w as `stdio` does standard output.
func NewWriter(w io.Writer, env *connector.Env) connector.Sink { return standard{env, w} }

// byPort gives an envelope only to what is bound for standard error.
type byPort struct{}

func (byPort) Address(dst []byte, port string, _ *event.Context, _ *event.Event) ([]byte, error) {
	if port == "stderr" {
		return append(dst, 2), nil
	}
	return dst, nil
}

type standard struct {
	env    *connector.Env
	stdout io.Writer
}

func (s standard) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	streams := &streams{stdout: newOutput(s.stdout), stderr: newOutput(s.env.Stderr), broken: func() {
		s.env.Exit(ClosedPipeStatus, false)
		stop()
	}}
	deliver.Run(ctx, s.env, out, streams, deliver.Options{Endpoints: []string{"stdio"}, MaxBytes: pipeRequest, OneEnvelope: true})
	return nil
}

type streams struct {
	stdout, stderr *output
	broken         func()
}

func (s *streams) Send(ctx context.Context, r *deliver.Request) deliver.Result {
	out := s.stdout
	if len(r.Envelope()) > 0 {
		out = s.stderr
	}
	messages, _, err := out.write(ctx, r)
	r.Accept(0, messages)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe) {
		s.broken()
	}
	return deliver.Failed(err)
}
