package http

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"temblor/egress/deliver"
)

const (
	longestRetryAfter = 5 * time.Minute
	// quotedReply is how much of a body an error shows.
	quotedReply = 400
)

// judge says what a reply's status means.
func (s *Sender) judge(reply *Reply) deliver.Result {
	result := deliver.Result{Verdict: usualVerdict(reply)}
	switch s.settings.OnStatus[strconv.Itoa(reply.StatusCode)] {
	case "deliver":
		result.Verdict = deliver.Delivered
	case "retry":
		result.Verdict = deliver.Retry
	case "reject":
		result.Verdict = deliver.Split
	}
	if result.Verdict != deliver.Delivered {
		result.Cause, result.After = s.describe(reply), retryAfter(reply.Header.Get("Retry-After"), time.Now())
	}
	return result
}

func usualVerdict(reply *Reply) deliver.Verdict {
	switch status := reply.StatusCode; status {
	case http.StatusRequestEntityTooLarge:
		return deliver.TooLarge
	case http.StatusBadRequest:
		if !reply.Call.foreign && wantedTLS(reply.Content) {
			return deliver.Retry
		}
		return deliver.Split
	case http.StatusConflict, http.StatusPreconditionFailed, http.StatusRequestURITooLong, http.StatusRequestedRangeNotSatisfiable,
		http.StatusUnprocessableEntity, http.StatusRequestHeaderFieldsTooLarge:
		return deliver.Split
	case http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests:
		return deliver.Retry
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		// The operator can mend the configured credentials, but a foreign host was not sent those.
		return rejectIf(reply.Call.foreign)
	default:
		if status >= 200 && status < 300 || status == http.StatusNotModified {
			return deliver.Delivered
		}
		// No change of configuration mends what an event asked for.
		return rejectIf(status < 500 && reply.Call.borrowed)
	}
}

func rejectIf(hopeless bool) deliver.Verdict {
	if hopeless {
		return deliver.Reject
	}
	return deliver.Retry
}

// wantedTLS recognises the 400 that Go, nginx and Apache give to plain HTTP on a port for HTTPS.
func wantedTLS(content []byte) bool {
	for _, phrase := range [...]string{"HTTP request to an HTTPS server", "HTTP request was sent to HTTPS port", "plain HTTP to an SSL-enabled"} {
		if bytes.Contains(content, []byte(phrase)) {
			return true
		}
	}
	return false
}

// hopeless reports whether a network error shows that a host is not what it was taken for.
func hopeless(err error) bool {
	lookup, _ := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return untrusted || notTLS || lookup != nil && lookup.IsNotFound
}

func (s *Sender) describe(reply *Reply) error {
	text := fmt.Sprint("the server answered ", reply.StatusCode, " ", http.StatusText(reply.StatusCode))
	if to, err := reply.Location(); err == nil && reply.StatusCode/100 == 3 {
		text += ", and the redirect to " + (&url.URL{Scheme: to.Scheme, Host: to.Host, Path: to.Path}).String() + " is not followed"
	}
	if quoted := s.Quote(reply.Content); quoted != "" {
		text += ": " + quoted
	}
	return errors.New(text)
}

// Quote returns the start of what a server said, on one line and without the configured secrets.
func (s *Sender) Quote(content []byte) string {
	text := s.censor.Replace(string(content[:min(len(content), briefReply)]))
	if len(text) > quotedReply {
		text = text[:quotedReply] + "..."
	}
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool { return r <= ' ' || r == 0x7f }), " ")
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, uint64(longestRetryAfter/time.Second))) * time.Second
	}
	if then, err := http.ParseTime(header); err == nil {
		return min(max(then.Sub(now), 0), longestRetryAfter)
	}
	return 0
}

// redirection returns where to make the same call again, or nil. Data and credentials never go to
// another origin, bar the same host's HTTPS. 302 and 303 ask for a GET and often lead to a login page,
// whose 200 would pass for delivery, so only a GET or a HEAD follows those.
func redirection(call *Call, response *http.Response) *url.URL {
	switch response.StatusCode {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	case http.StatusFound, http.StatusSeeOther:
		if call.Method != http.MethodGet && call.Method != http.MethodHead {
			return nil
		}
	default:
		return nil
	}
	to, err := response.Location()
	if err != nil {
		return nil
	}
	from := call.URL
	secured := from.Scheme == "http" && to.Scheme == "https" && portOf(from) == "80" && portOf(to) == "443" && strings.EqualFold(from.Hostname(), to.Hostname())
	if !secured && !sameOrigin(from, to) {
		return nil
	}
	to.User, to.RawQuery = nil, escapeSpaces(to.RawQuery)
	return to
}
