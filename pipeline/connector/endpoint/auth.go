package endpoint

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"temblor/codec/config"
	"temblor/codec/value"
)

// Auth is the `auth` setting of HTTP connectors: "none", {"basic": {"username": ..., "password": ...}},
// {"bearer": TOKEN} or {"elastic_api_key": {"id": ..., "api_key": ...}}. Each part is a [Secret].
type Auth struct {
	scheme       string
	user, secret Secret
}

// NewAuth returns authentication by a token, under a scheme that one kind of server has for itself.
func NewAuth(scheme string, token Secret) Auth { return Auth{scheme: scheme, secret: token} }

// Bind implements config.Binder.
func (a *Auth) Bind(v value.Value) error {
	*a = Auth{}
	if v.IsNull() || v.Str() == "none" {
		return nil
	}
	if v.Record() == nil || v.Record().Len() != 1 {
		return config.Expected("\"none\", or a record with one of `basic`, `bearer` and `elastic_api_key`", v)
	}
	var given struct {
		Basic *struct {
			Username Secret `config:"username,required"`
			Password Secret `config:"password,required"`
		} `config:"basic"`
		Bearer Secret `config:"bearer"`
		APIKey *struct {
			ID  Secret `config:"id,required"`
			Key Secret `config:"api_key,required"`
		} `config:"elastic_api_key|elasticsearchapikey"`
	}
	if err := config.Bind(v, &given); err != nil {
		return err
	}
	switch {
	case given.Basic != nil:
		*a = Auth{"Basic", given.Basic.Username, given.Basic.Password}
	case given.APIKey != nil:
		*a = Auth{"ApiKey", given.APIKey.ID, given.APIKey.Key}
	case given.Bearer.IsSet():
		*a = Auth{scheme: "Bearer", secret: given.Bearer}
	default:
		return errors.New("the credentials are null")
	}
	return nil
}

// Enabled reports whether there is any authentication.
func (a Auth) Enabled() bool { return a.scheme != "" }

// Scheme returns "Basic", "Bearer", "ApiKey", or "" for none.
func (a Auth) Scheme() string { return a.scheme }

// Header reads the secrets, and returns the value of the Authorization header, or "" for none.
func (a Auth) Header() (string, error) {
	if !a.Enabled() {
		return "", nil
	}
	user, userErr := a.user.Reveal()
	secret, secretErr := a.secret.Reveal()
	if err := errors.Join(userErr, secretErr); err != nil {
		return "", fmt.Errorf("`auth`: %w", err)
	}
	if a.user.IsSet() {
		return a.scheme + " " + base64.StdEncoding.EncodeToString([]byte(user+":"+secret)), nil
	}
	if secret == "" || strings.ContainsFunc(secret, unicode.IsControl) {
		return "", errors.New("`auth`: the bearer token is empty or holds a control character")
	}
	return a.scheme + " " + secret, nil
}

// Checker reads the secrets, and returns a server's test of an Authorization header. The time that
// the test takes says nothing about them. Without authentication, it passes anything.
func (a Auth) Checker() (func(header string) bool, error) {
	if !a.Enabled() {
		return func(string) bool { return true }, nil
	}
	header, err := a.Header()
	if err != nil {
		return nil, err
	}
	want := sha256.Sum256([]byte(header[len(a.scheme)+1:]))
	return func(header string) bool {
		scheme, credentials, _ := strings.Cut(header, " ")
		got := sha256.Sum256([]byte(strings.TrimLeft(credentials, " ")))
		return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, a.scheme)
	}, nil
}
