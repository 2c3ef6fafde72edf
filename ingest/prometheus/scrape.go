// Package prometheus scrapes targets that speak Prometheus's text exposition format.
//
// Each target has a goroutine and a stream. It reads a whole response, so that a scrape that breaks
// off yields nothing, and cuts it into lines. The workers parse those straight into values, which
// unlike JSON can hold NaN and the infinities.
package prometheus

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/valyala/bytebufferpool"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/ingest/metrics/poll"
	"temblor/pipeline/connector"
	"temblor/pipeline/connector/endpoint"
	"temblor/pipeline/event"
)

// Config is the connector's settings.
type Config struct {
	URLs        []endpoint.URL     `config:"urls,required" doc:"The targets. One without a path is scraped at /metrics."`
	Interval    time.Duration      `config:"interval" doc:"The time between scrapes of a target."`
	Timeout     time.Duration      `config:"timeout" doc:"The longest that a scrape may take. Scrapes of one target never overlap."`
	Job         string             `config:"job" doc:"The job tag, if one is wanted."`
	HonorLabels bool               `config:"honor_labels" doc:"Keep a sample's own instance and job labels, as for federation. Otherwise they get the prefix exported_."`
	MaxBodySize config.Size        `config:"max_body_size" doc:"The largest response, once decompressed. A larger one fails the scrape."`
	Auth        endpoint.Auth      `config:"auth" doc:"How to authenticate. Secrets are read again for each scrape."`
	TLS         endpoint.ClientTLS `config:"tls" doc:"The certificates for https targets."`
}

// Validate implements config.Validator.
func (c *Config) Validate() error {
	switch {
	case len(c.URLs) == 0:
		return config.Invalid("urls", "name at least one")
	case c.Timeout <= 0:
		return config.Invalid("timeout", "it must be above 0")
	case c.MaxBodySize < 1:
		return config.Invalid("max_body_size", "it must be 1 or more")
	}
	for i := range c.URLs {
		if err := c.checkTarget(i); err != nil {
			return config.Under(err, "urls", strconv.Itoa(i))
		}
	}
	return poll.CheckInterval(c.Interval)
}

func (c *Config) checkTarget(i int) error {
	u := c.URLs[i]
	switch {
	case !u.IsSet():
		return errors.New("expected a URL")
	case c.TLS.Enabled() && u.Reveal().Scheme != "https":
		return errors.New("`tls` is set, so the URL must begin with https://")
	case slices.ContainsFunc(c.URLs[:i], func(other endpoint.URL) bool { return instanceOf(other) == instanceOf(u) }):
		return &config.Error{Message: "an earlier URL has the same host and port, so their series would mix", Hint: "give this one a connector with another `job`"}
	}
	return u.RequireScheme("http", "https")
}

func instanceOf(target endpoint.URL) string {
	u, port := target.Reveal(), "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

// ScrapeType returns the `prometheus_scrape` connector.
func ScrapeType() connector.Type {
	return connector.Define(connector.Type{
		Name: "prometheus_scrape", Structured: true,
		Doc: "Scrapes each URL at once and then at each interval. A sample is `{\"measurement\": NAME, \"tags\": LABELS, \"fields\": {\"value\": FLOAT}, \"timestamp\": NS}`, " +
			"with the target's host and port in the tag `instance`. NaN and the infinities are kept, though not every codec can write them. " +
			"Each scrape ends with `up`, `scrape_duration_seconds` and `scrape_samples_scraped`; one that fails yields only those. " +
			"A malformed line goes to `err` alone. Scrapes that fall due while it is held back are skipped.",
	}, Config{Interval: 15 * time.Second, Timeout: 10 * time.Second, MaxBodySize: 32 << 20}, func(c Config, env *connector.Env) (*connector.Connector, error) {
		s := &scraper{Config: c, env: env}
		return &connector.Connector{Source: s, Resource: s, Codec: samples{c.Job, c.HonorLabels}}, nil
	})
}

type scraper struct {
	Config
	env    *connector.Env
	client http.Client
}

func (s *scraper) Open() error {
	secure, tlsErr := s.TLS.Load()
	_, authErr := s.Auth.Header()
	// The transport asks for gzip, and undoes it.
	s.client.Transport = &http.Transport{TLSClientConfig: secure, MaxIdleConnsPerHost: 1, MaxResponseHeaderBytes: 1 << 20}
	return errors.Join(tlsErr, authErr)
}

func (s *scraper) Close() error {
	s.client.CloseIdleConnections()
	return nil
}

func (s *scraper) Read(ctx context.Context, in *connector.Inlet) error {
	faults := &poll.Faults{Log: s.env.Log, Inlet: in, Key: "url", Begins: "cannot scrape; the target's samples are missing and `up` is 0", Ends: "scraping again"}
	var targets sync.WaitGroup
	for _, u := range s.URLs {
		targets.Go(func() { s.follow(ctx, in, u, faults) })
	}
	targets.Wait()
	return nil
}

func (s *scraper) follow(ctx context.Context, in *connector.Inlet, target endpoint.URL, faults *poll.Faults) {
	u := target.Reveal()
	u.Path = cmp.Or(u.Path, "/metrics")
	port, _ := strconv.Atoi(u.Port())
	stream := in.Open(connector.StreamOptions{Name: target.String(), Origin: event.Origin{Scheme: "temblor-prometheus", Host: u.Hostname(), Port: port}})
	defer stream.Close()
	prefix := instanceOf(target) + " "
	poll.Every(ctx, stream, 0, s.Interval, func(start time.Time) {
		body := bytebufferpool.Get()
		defer bytebufferpool.Put(body)
		err := s.fetch(ctx, u.String(), body)
		if err != nil && ctx.Err() != nil {
			return
		}
		faults.Note(target.String(), err)
		took, up, count := time.Since(start), 0, 0
		if err == nil {
			up, count = 1, s.emit(stream, prefix, body.B, start)
		}
		s.emit(stream, prefix, fmt.Appendf(nil, "up %d\nscrape_duration_seconds %g\nscrape_samples_scraped %d\n", up, took.Seconds(), count), start)
	})
}

func (s *scraper) fetch(ctx context.Context, url string, body *bytebufferpool.ByteBuffer) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("the scrape took longer than %s (`timeout`)", s.Timeout))
	defer cancel()
	defer func() { err = endpoint.WithoutURL(err) }()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	if authorization, err := s.Auth.Header(); err != nil {
		return err
	} else if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	request.Header.Set("Accept", "text/plain;version=0.0.4,*/*;q=0.1")
	request.Header.Set("User-Agent", "Temblor")
	request.Header.Set("X-Prometheus-Scrape-Timeout-Seconds", strconv.FormatFloat(s.Timeout.Seconds(), 'f', -1, 64))
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the target answered with status %d", response.StatusCode)
	}
	if _, err = body.ReadFrom(io.LimitReader(response.Body, int64(s.MaxBodySize)+1)); err != nil {
		return err
	}
	if body.Len() > int(s.MaxBodySize) {
		return &codec.LimitError{What: "the response is larger", Limit: int(s.MaxBodySize), Unit: "bytes", Setting: "`max_body_size`"}
	}
	// Only a page that is plainly something else is refused: exporters are careless with their types.
	if text := bytes.TrimSpace(body.B); len(text) > 0 && text[0] == '<' {
		return errors.New("the target answered with a web page, not with metrics")
	}
	return nil
}

// emit hands on the lines of body that are samples, and returns how many there were.
func (s *scraper) emit(stream *connector.Stream, prefix string, body []byte, at time.Time) (count int) {
	frame, unflushed := []byte(prefix), 0
	for line := range bytes.Lines(body) {
		if line = bytes.TrimSpace(line); len(line) == 0 || line[0] == '#' {
			continue
		}
		if len(line) > s.env.Limits.Event {
			stream.Reject(line[:min(len(line), 1024)], s.env.Limits.EventTooLarge())
			continue
		}
		frame = append(frame[:len(prefix)], line...)
		stream.Record(frame, at.UnixNano())
		count++
		if unflushed += len(frame); unflushed >= connector.ReadSize {
			unflushed = 0
			stream.Flush()
			_ = stream.WaitForRoom() // if the agent has stopped waiting, it keeps the rest as dead letters
		}
	}
	return count
}
