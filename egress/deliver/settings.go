package deliver

import (
	"errors"
	"fmt"
	"time"

	"temblor/codec/config"
	"temblor/codec/value"
)

// Endpoints is a setting that names one destination, or a list of them in order of preference.
type Endpoints[T fmt.Stringer] []T

// Bind implements config.Binder.
func (e *Endpoints[T]) Bind(v value.Value) error {
	if v.Array() == nil {
		*e = make(Endpoints[T], 1)
		return config.Bind(v, &(*e)[0])
	}
	if v.Array().Len() == 0 {
		return errors.New("the list is empty")
	}
	return config.Bind(v, (*[]T)(e))
}

// Names returns the value for Options.Endpoints.
func (e Endpoints[T]) Names() []string {
	names := make([]string, len(e))
	for i, endpoint := range e {
		names[i] = endpoint.String()
	}
	return names
}

// Batch is the `batch` setting.
type Batch struct {
	MaxEvents uint32         `config:"max_events" doc:"The most events in one request. Any number unless set."`
	MaxBytes  config.Size    `config:"max_bytes" doc:"The most bytes of events in one request, before compression: 1MiB unless set. A larger event goes alone."`
	Timeout   *time.Duration `config:"timeout" doc:"How long a request that is not full waits for more: 200ms unless set."`
}

// Apply sets the options that b governs.
func (b Batch) Apply(o *Options) {
	o.MaxMessages, o.MaxBytes, o.Linger = int(b.MaxEvents), int(b.MaxBytes), 200*time.Millisecond
	if b.Timeout != nil {
		o.Linger = min(*b.Timeout, 24*time.Hour)
	}
}
