package endpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"temblor/codec/config"
	"temblor/codec/value"
)

const redacted = "[redacted]"

// Secret is a password or token: a string, {"env": NAME}, {"file": PATH}, or {"credential": NAME}
// for one that systemd provides.
type Secret struct {
	// A function, so that not even a dump of the enclosing struct shows the text.
	reveal func() (string, error)
}

// Bind implements config.Binder.
func (s *Secret) Bind(v value.Value) error {
	if v.Kind() == value.KindString {
		text := strings.Clone(v.Str())
		s.reveal = func() (string, error) { return text, nil }
		return nil
	}
	if v.Record() == nil || v.Record().Len() != 1 {
		return config.Expected("a string, or a record with one of `env`, `file` and `credential`", v)
	}
	var from struct {
		Variable   string `config:"env"`
		File       string `config:"file"`
		Credential string `config:"credential"`
	}
	if err := config.Bind(v, &from); err != nil {
		return err
	}
	switch {
	case from.Variable != "":
		s.reveal = func() (string, error) { return readVariable(from.Variable) }
	case from.File != "":
		s.reveal = func() (string, error) { return readSecretFile(from.File) }
	case from.Credential == "":
		return errors.New("the name is empty")
	case strings.Contains(from.Credential, "/"):
		return config.Invalid("credential", "this is a name, not a path")
	default:
		s.reveal = func() (string, error) { return readCredential(from.Credential) }
	}
	return nil
}

// IsSet reports whether a secret was given.
func (s Secret) IsSet() bool { return s.reveal != nil }

// Reveal reads the secret, or "" if none was given. A file's final line break is not part of it.
func (s Secret) Reveal() (string, error) {
	if s.reveal == nil {
		return "", nil
	}
	return s.reveal()
}

// String hides the secret.
func (Secret) String() string { return redacted }

// MarshalText hides the secret.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

func readVariable(name string) (string, error) {
	text, set := os.LookupEnv(name)
	if !set {
		return "", fmt.Errorf("the environment variable %s is not set", name)
	}
	return text, nil
}

func readSecretFile(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("reading a secret: %w", err)
	}
	return strings.TrimRight(string(text), "\r\n"), nil
}

func readCredential(name string) (string, error) {
	folder := os.Getenv("CREDENTIALS_DIRECTORY")
	if folder == "" {
		return "", fmt.Errorf("the credential %s needs CREDENTIALS_DIRECTORY, which systemd sets for LoadCredential=", name)
	}
	return readSecretFile(filepath.Join(folder, name))
}
