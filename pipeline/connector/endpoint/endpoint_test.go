package endpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/catalog"
	"temblor/codec/config"
	"temblor/codec/json"
	"temblor/codec/value"
)

func bind[T any](t *testing.T, text string, target T) (T, error) {
	t.Helper()
	decoder := json.Styled(json.Style{}, codec.DefaultLimits()).NewDecoder(codec.Demand{})
	v, err := decoder.Decode([]byte(text), &codec.Input{Arena: new(value.Arena)})
	if err != nil {
		t.Fatal(err)
	}
	err = config.Bind(v, &target)
	return target, err
}

func TestAddress(t *testing.T) {
	for text, want := range map[string]string{
		"localhost:123": "localhost:123", "tcp://h:1": "h:1", ":1": "127.0.0.1:1", "udp://:0": "127.0.0.1:0", "h": "h:7",
		"[::1]:2": "[::1]:2", "HTTP://0.0.0.0:80/path": "0.0.0.0:80",
	} {
		if got, err := bind(t, `"`+text+`"`, Address{Port: 7}); err != nil || got.String() != want {
			t.Errorf("%s is %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{`""`, `1`, `"h:65536"`, `"h:sesame"`, `"::1"`, `"tcp://ann:sesame@h:1"`} {
		if _, err := bind(t, text, Address{}); err == nil || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func TestURLHidesSecrets(t *testing.T) {
	const text = "https://ann:sesame@h:1/write?token=sesame&sesame#sesame"
	u, err := ParseURL(text)
	if err != nil || u.String() != "https://h:1/write?token=[redacted]&[redacted]" || u.Reveal().String() != text {
		t.Errorf("it is %v, %v", u, err)
	}
	if u.RequireScheme("http", "https") != nil || u.RequireScheme("ws") == nil {
		t.Error("the scheme is misjudged")
	}
}

func TestSecret(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "token"), []byte("sesame\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CREDENTIALS_DIRECTORY", folder)
	t.Setenv("TOKEN", "sesame")
	for _, text := range []string{`"sesame"`, `{"env": "TOKEN"}`, `{"file": "` + folder + `/token"}`, `{"credential": "token"}`} {
		secret, err := bind(t, text, Secret{})
		revealed, failed := secret.Reveal()
		if shown := fmt.Sprintf("%v %#v", secret, Auth{secret: secret}); err != nil || revealed != "sesame" || strings.Contains(shown, "sesame") {
			t.Errorf("%s is %q, shown as %s: %v, %v", text, revealed, shown, err, failed)
		}
	}
	for _, text := range []string{`{"env": "NO_SUCH_VARIABLE"}`, `{"file": "` + folder + `/none"}`, `{"credential": "none"}`} {
		secret, err := bind(t, text, Secret{})
		if _, failed := secret.Reveal(); err != nil || failed == nil {
			t.Errorf("%s binds with %v and is read with %v", text, err, failed)
		}
	}
	for _, text := range []string{`1`, `{}`, `{"env": "A", "file": "b"}`, `{"env": ""}`, `{"credential": "a/b"}`} {
		if _, err := bind(t, text, Secret{}); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestAuth(t *testing.T) {
	for text, want := range map[string]string{
		`"none"`: "", `{"bearer": "t"}`: "Bearer t",
		`{"basic": {"username": "Aladdin", "password": "open sesame"}}`: "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==",
		`{"elastic_api_key": {"id": "a", "api_key": "b"}}`:              "ApiKey YTpi",
	} {
		auth, err := bind(t, text, Auth{})
		header, _ := auth.Header()
		passes, _ := auth.Checker()
		if err != nil || header != want || !passes(want) || passes(want+"x") == auth.Enabled() || passes("") == auth.Enabled() {
			t.Errorf("%s gives %q, %v", text, header, err)
		}
	}
	empty, _ := bind(t, `{"bearer": ""}`, Auth{})
	if _, err := empty.Checker(); err == nil {
		t.Error("an empty token would let anyone in")
	}
}

func TestClientTLS(t *testing.T) {
	for text, on := range map[string]bool{`null`: false, `false`: false, `true`: true, `{"domain": "h"}`: true} {
		setting, err := bind(t, text, ClientTLS{})
		loaded, failed := setting.Load()
		if err != nil || failed != nil || (loaded != nil) != on || on && loaded.InsecureSkipVerify {
			t.Errorf("%s gives %v, %v, %v", text, loaded, err, failed)
		}
	}
	if _, err := bind(t, `{"cert": "c"}`, ClientTLS{}); err == nil {
		t.Error("a certificate without its key was accepted")
	}
}

func TestTextCodecsAreLabelledAsText(t *testing.T) {
	for _, name := range catalog.Names() {
		c, err := catalog.New(config.Named{Name: name}, codec.DefaultLimits())
		if err != nil {
			t.Fatal(err)
		}
		if label := labelOf(name); c.Traits().Text && label == "application/octet-stream" {
			t.Errorf("%s is labelled %s", name, label)
		}
	}
}
