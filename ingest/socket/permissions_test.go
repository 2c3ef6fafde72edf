package socket

import (
	"testing"

	"temblor/codec/value"
)

func TestPermissions(t *testing.T) {
	for text, want := range map[string]permissions{
		"=600": 0o600, "0660": 0o660, "ug=rw": 0o660, "a+rw,o-w": 0o664, "=rwx,g=,o=r": 0o704, "=777,-022": 0o755,
	} {
		var got permissions
		if err := got.Bind(value.String(text)); err != nil || got != want {
			t.Errorf("%s is %o, %v; want %o", text, got, err, want)
		}
	}
	for _, text := range []string{"", "rw", "=800", "=1777", "u=600", "z=r", "u=r,"} {
		if new(permissions).Bind(value.String(text)) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzPermissions(f *testing.F) {
	f.Add("u=rw,g+r,-002")
	f.Fuzz(func(t *testing.T, text string) {
		var mode permissions
		if err := mode.Bind(value.String(text)); err == nil && mode > 0o777 {
			t.Errorf("%q is %o", text, mode)
		}
	})
}
