package http

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"temblor/codec/frame"
	"temblor/codec/influx"
	"temblor/codec/value"
	"temblor/ingest/listen"
	"temblor/pipeline/connector"
)

const influxKind = "influxdb_server"

// InfluxServerType returns the `influxdb_server` connector type.
func InfluxServerType() connector.Type {
	return connector.Define(connector.Type{
		Name: influxKind, Structured: true,
		Doc: "Takes writes meant for InfluxDB 1 (`/write`) or 2 (`/api/v2/write`), and answers `/ping`, `/health`, `/ready` and " +
			"`CREATE DATABASE`. Events are those of the `influx` codec, with timestamps in nanoseconds whatever the request's " +
			"`precision`. The metadata `$influxdb_server` has whichever of `db`, `rp`, `bucket` and `org` the request gave. " +
			"With `auth`, a write may also give a bearer token as `Token`, and basic credentials as `Token user:password` or " +
			"the parameters `u` and `p`. The answer is 204 once every point is delivered, 400 if a line could not be decoded, " +
			"though the rest were delivered, and 503 if the request should be sent again.",
	}, DefaultListener(8086), newInfluxServer)
}

type influxServer struct {
	*listener
	formats [influx.Hour + 1]connector.Format // by precision
	started time.Time
}

func newInfluxServer(c ListenerConfig, env *connector.Env) (*connector.Connector, error) {
	l, err := newListener(c, env)
	if err != nil {
		return nil, err
	}
	s := &influxServer{listener: l, started: time.Now()}
	for precision := range s.formats {
		format := &s.formats[precision]
		format.Codec = influx.Config{Precision: influx.Precision(precision)}.Codec(env.Limits)
		if format.Decoding, err = frame.NewDecoding(frame.DecodeOptions{Codec: format.Codec.Traits(), Limits: env.Limits}); err != nil {
			return nil, err
		}
	}
	l.handler = s
	return &connector.Connector{Source: l, Resource: l, Codec: s.formats[influx.Nanosecond].Codec, Acknowledges: c.AwaitDelivery}, nil
}

func (s *influxServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := s.begin(w, r, "influxdb-server")
	// Clients read from this which API they may use: 1.8 has both.
	w.Header().Set("X-Influxdb-Version", "1.8-temblor")
	var refused *refusal
	switch r.URL.Path {
	case "/write", "/api/v2/write":
		refused = s.write(x, r.URL.Query())
	case "/ping":
		x.answer(http.StatusNoContent, "", nil)
	case "/health":
		x.answer(http.StatusOK, "application/json", []byte(`{"name":"temblor","message":"ready for writes","status":"pass","checks":[]}`))
	case "/ready":
		x.answer(http.StatusOK, "application/json",
			fmt.Appendf(nil, `{"status":"ready","started":"%s","up":"%s"}`, s.started.UTC().Format(time.RFC3339Nano), time.Since(s.started)))
	case "/query":
		refused = s.query(x)
	default:
		refused = &refusal{http.StatusNotFound, "the paths are /write, /api/v2/write, /ping, /health and /ready"}
	}
	if refused != nil {
		// InfluxDB 1 has no JSON for an unknown path, so only clients of 2 read that answer.
		versionTwo := strings.HasPrefix(r.URL.Path, "/api/v2/") || refused.status == http.StatusNotFound
		x.answer(refused.status, "application/json", influxError(refused, versionTwo))
	}
}

func influxError(refused *refusal, versionTwo bool) []byte {
	fields := map[string]string{"error": refused.message}
	if versionTwo {
		code, known := map[int]string{
			http.StatusUnauthorized: "unauthorized", http.StatusNotFound: "not found", http.StatusMethodNotAllowed: "method not allowed",
			http.StatusRequestEntityTooLarge: "request too large", http.StatusUnsupportedMediaType: "unsupported media type",
			http.StatusServiceUnavailable: "unavailable",
		}[refused.status]
		if !known {
			code = "invalid"
		}
		fields = map[string]string{"code": code, "message": refused.message}
	}
	body, _ := json.Marshal(fields) // strings always encode
	return body
}

func (s *influxServer) write(x *exchange, query url.Values) *refusal {
	if x.r.Method != http.MethodPost {
		x.w.Header().Set("Allow", http.MethodPost)
		return &refusal{http.StatusMethodNotAllowed, "a write must be a POST"}
	}
	if refused := x.authenticate(s.credentials(x.r, query)); refused != nil {
		return refused
	}
	precision := influx.Nanosecond
	if name := query.Get("precision"); name != "" {
		var err error
		if precision, err = influx.ParsePrecision(name); err != nil {
			return &refusal{http.StatusBadRequest, err.Error()}
		}
	}
	refused := x.deliver(connector.StreamOptions{Format: &s.formats[precision], Meta: func() value.Value { return describeWrite(query) }}, nil)
	if refused == nil {
		x.answer(http.StatusNoContent, "", nil)
	} else if x.stream != nil && refused.status == http.StatusBadRequest {
		// Clients know by these words not to send the good points again.
		refused.message = "partial write: " + refused.message
	}
	return refused
}

// query lets clients that make their database before they write carry on.
func (s *influxServer) query(x *exchange) *refusal {
	if refused := x.authenticate(s.credentials(x.r, x.r.URL.Query())); refused != nil {
		return refused
	}
	_ = x.control.SetReadDeadline(time.Now().Add(s.Timeout))
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, freeBuffer)
	if statement := strings.TrimSpace(x.r.FormValue("q")); !strings.HasPrefix(strings.ToUpper(statement), "CREATE DATABASE") {
		return &refusal{http.StatusBadRequest, "this server takes writes, and answers no queries"}
	}
	x.answer(http.StatusOK, "application/json", []byte(`{"results":[{"statement_id":0}]}`))
	return nil
}

// credentials turns InfluxDB's own ways of giving them into an ordinary Authorization header.
func (s *influxServer) credentials(r *http.Request, query url.Values) string {
	header := r.Header.Get("Authorization")
	token, isToken := strings.CutPrefix(header, "Token ")
	switch {
	case isToken && s.Auth.Scheme() == "Bearer":
		return "Bearer " + token
	case isToken:
	case query.Has("u"):
		token = query.Get("u") + ":" + query.Get("p")
	default:
		return header
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(token))
}

func describeWrite(query url.Values) value.Value {
	var heap *value.Arena
	fields := heap.NewRecord(2)
	for _, key := range []string{"db", "rp", "bucket", "org"} {
		if given := query.Get(key); given != "" {
			fields.Set(key, text(given))
		}
	}
	return listen.Meta(heap, influxKind, fields)
}
