// Package http is the http_client connector, and the mechanics that every sink over HTTP shares.
//
// Such a sink embeds [Settings] in its configuration and supplies a [Protocol]:
//
//	sender, err := http.NewSender(env, c.Settings, c.URL, protocol)
//	c.Batch.Apply(&sender.Options)
//	return &connector.Connector{Sink: sender, Resource: sender}, err
//
// Protocol.Build is given a [Call] that is ready for the chosen endpoint, with its credentials. It
// appends the body to Call.Body or lends it in Call.Runs, and may change the path, query, method and
// headers. The [Sender] compresses the body, makes the call, follows the redirects that are safe to
// follow, and judges the status. Protocol.Read then gets the [Reply], and returns its Result or a better
// one, after calling Request.Accept and Request.Refuse for any results by item. A network error is
// retried without it. Batching, concurrency, pauses and failover are those of package deliver.
//
// A status is judged by whose fault it shows. 2xx delivers. 413 splits the request. 400, 409, 412,
// 414, 416, 422 and 431 blame the events, so the request is split until the bad ones are alone, and
// those are rejected. Anything else blames the server or the configuration, and the events are held.
package http

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"

	"temblor/codec/config"
	"temblor/egress/deliver"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
)

// Protocol is what one kind of sink says over HTTP. Several calls may be under way at once.
type Protocol interface {
	// Build completes call. An error blames the events, like status 400.
	Build(r *deliver.Request, call *Call) error
	// Read returns what became of the messages. It borrows reply for the call.
	Read(r *deliver.Request, reply *Reply) deliver.Result
}

// Call is an HTTP request in the making.
type Call struct {
	// Method starts as POST.
	Method string
	// URL and Header are the call's own copies.
	URL    *url.URL
	Header http.Header
	// The body is Body, which starts empty with room to append to, and then Runs.
	Body []byte
	Runs [][]byte

	// borrowed means that an event chose the method or the URL; foreign, that it chose another origin.
	borrowed, foreign bool
	packed            []byte
}

// Reply is the answer to a Call.
type Reply struct {
	Call *Call
	// Response's own body is closed.
	*http.Response
	// Content is the body: all of it if Sender.WholeReplies is set and Fault is nil, else its start.
	Content []byte
	// Fault is why the body could not be read to its end.
	Fault error
	// Result is what the status alone means.
	Result deliver.Result
}

// Sender is a connector.Sink and its Resource. Its fields may be changed before it is opened.
type Sender struct {
	Options deliver.Options
	// WholeReplies means that the protocol reads bodies, which may then be as long as a decompressed message.
	WholeReplies bool

	stayPut  bool // follows no redirect
	env      *connector.Env
	settings Settings
	urls     []endpoint.URL
	protocol Protocol
	packer   *packer
	calls    sync.Pool
	access
}

// NewSender checks the settings. Its errors name the key `url` for a fault in urls.
func NewSender(env *connector.Env, settings Settings, urls deliver.Endpoints[endpoint.URL], protocol Protocol) (*Sender, error) {
	if err := settings.check(); err != nil {
		return nil, err
	}
	for _, u := range urls {
		if err := u.RequireScheme("http", "https"); err != nil {
			return nil, config.Under(err, "url")
		}
		if secure := u.Reveal().Scheme == "https"; secure && settings.TLS.Off {
			return nil, config.Invalid("tls", "it is false, but the URL begins with https://")
		} else if !secure && settings.TLS.Enabled() {
			return nil, config.Invalid("tls", "it is on, but the URL does not begin with https://")
		}
	}
	packer, err := newPacker(settings.Compression, settings.Level)
	if err != nil {
		return nil, err
	}
	return &Sender{
		Options: deliver.Options{Endpoints: urls.Names(), Concurrency: settings.Concurrency},
		env:     env, settings: settings, urls: urls, protocol: protocol, packer: packer,
	}, nil
}

// Open implements connector.Resource.
func (s *Sender) Open() error { return s.load(s.settings, s.urls) }

// Close implements connector.Resource.
func (s *Sender) Close() error {
	if s.own != nil {
		s.own.CloseIdleConnections()
		s.anonymous.CloseIdleConnections()
	}
	return nil
}

// Write implements connector.Sink.
func (s *Sender) Write(ctx context.Context, out *connector.Outlet, _ *connector.Inlet) error {
	deliver.Run(ctx, s.env, out, s, s.Options)
	return nil
}

// Send implements deliver.Transport.
func (s *Sender) Send(ctx context.Context, r *deliver.Request) deliver.Result {
	call, pooled := s.calls.Get().(*Call)
	if !pooled {
		call = new(Call)
	}
	defer func() {
		clear(call.Runs)
		*call = Call{Body: call.Body[:0], Runs: call.Runs[:0], packed: call.packed[:0]}
		s.calls.Put(call)
	}()
	call.Method = http.MethodPost
	if len(s.targets) > 0 {
		call.URL, call.Header = new(*s.targets[r.Endpoint].url), s.targets[r.Endpoint].header.Clone()
	}
	if err := s.protocol.Build(r, call); err != nil {
		return deliver.Result{Verdict: deliver.Split, Cause: err}
	}
	body, err := s.packer.pack(call)
	if err != nil {
		return deliver.Failed(err)
	}
	defer body.revoke()
	ctx, cancel := context.WithTimeout(ctx, s.settings.Timeout)
	defer cancel()
	reply, err := s.exchange(ctx, call, body)
	switch {
	case err == nil:
		reply.Result = s.judge(reply)
		return s.protocol.Read(r, reply)
	case call.foreign && hopeless(err):
		return deliver.Result{Verdict: deliver.Reject, Cause: err}
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return deliver.Failed(fmt.Errorf("there was no answer within %v (`timeout`)", s.settings.Timeout))
	default:
		return deliver.Failed(endpoint.WithoutURL(err))
	}
}

const (
	mostRedirects = 5
	// briefReply is how much of a body is read for the sake of errors, and of keeping the connection.
	briefReply = 64 << 10
)

func (s *Sender) exchange(ctx context.Context, call *Call, body *body) (*Reply, error) {
	transport := s.own
	if call.foreign {
		transport = s.anonymous
	}
	for redirects := 0; ; redirects++ {
		response, err := transport.RoundTrip(newRequest(ctx, call, body))
		if err != nil {
			return nil, err
		}
		reply := &Reply{Call: call, Response: response}
		limit := briefReply
		if s.WholeReplies {
			limit = s.env.Limits.Decompressed
		}
		if reply.Content, reply.Fault = io.ReadAll(io.LimitReader(response.Body, int64(limit)+1)); len(reply.Content) > limit {
			reply.Fault = s.env.Limits.ExpandsTooFar()
		}
		_ = response.Body.Close()
		next := redirection(call, response)
		if next == nil || redirects == mostRedirects || s.stayPut {
			return reply, nil
		}
		call.URL = next
	}
}

func newRequest(ctx context.Context, call *Call, body *body) *http.Request {
	request := &http.Request{Method: call.Method, URL: call.URL, Host: call.Header.Get("Host"), Header: call.Header}
	if body.size > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return body.open(), nil }
		request.Body, request.ContentLength = body.open(), int64(body.size)
		if call.Header.Get("Transfer-Encoding") == "chunked" {
			request.ContentLength = -1
		}
	}
	return request.WithContext(ctx)
}
