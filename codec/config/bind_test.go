package config_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/json"
)

type common struct {
	Timeout time.Duration `config:"timeout"`
}

type settings struct {
	common
	Path    string            `config:"path|dir,required" doc:"Where to write."`
	Size    config.Size       `config:"size"`
	Port    *uint16           `config:"port"`
	Headers map[string]string `config:"headers"`
	Chain   []config.Named    `config:"chain"`
}

func bind(t *testing.T, text string) (settings, error) {
	t.Helper()
	v, err := json.Parse(text, nil, codec.DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	s := settings{Size: 7}
	err = config.Bind(v, &s)
	return s, err
}

func TestBind(t *testing.T) {
	for text, want := range map[string]settings{
		`{"dir":"d","timeout":5}`:                                     {common: common{5}, Path: "d", Size: 7},
		`{"path":"p","timeout":"1.5s","size":"2MiB","port":80}`:       {common: common{1500 * time.Millisecond}, Path: "p", Size: 2 << 20, Port: new(uint16(80))},
		`{"path":"p","headers":{"a":"b"},"chain":["x",{"name":"y"}]}`: {Path: "p", Size: 7, Headers: map[string]string{"a": "b"}, Chain: []config.Named{{Name: "x"}, {Name: "y"}}},
	} {
		if got, err := bind(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func TestErrorsHaveAPlace(t *testing.T) {
	for text, want := range map[string]string{
		`{}`:                                    "the key `path` is missing; Where to write.",
		`{"paht":"p"}`:                          "unknown key `paht`; did you mean `path`?",
		`{"path":1}`:                            "`path`: expected a string, found integer",
		`{"path":"p","port":65536}`:             "`port`: the number is out of range",
		`{"path":"p","size":"-1"}`:              "`size`: expected bytes, or a size such as \"8MiB\"",
		`{"path":"p","chain":["x",{"name":1}]}`: "`chain.1.name`: expected a string, found integer",
	} {
		_, err := bind(t, text)
		if placed, ok := errors.AsType[*config.Error](err); !ok || placed.Error() != want {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
