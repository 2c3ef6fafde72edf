package stdlib

import (
	"strings"

	"temblor/codec/value"
)

// cache remembers, for one call site, what it compiled from arguments that vary. It forgets
// everything when it is full, which costs less than keeping an order of use.
type cache[T any] struct {
	// compile may keep text. Its weight is roughly in hundreds of bytes.
	compile func(text string) (compiled T, weight int, err error)
	entries map[string]cached[T]
	last    cached[T]
	weight  int
}

type cached[T any] struct {
	text     string
	compiled T
}

const maxCacheWeight = 20_000

// prime compiles argument i now if it is a constant string, so that its faults show early.
func (c *cache[T]) prime(constants []*value.Value, i int) (err error) {
	if i < len(constants) && constants[i] != nil && constants[i].Kind() == value.KindString {
		_, err = c.get(constants[i].Str())
	}
	return err
}

func (c *cache[T]) get(text string) (T, error) {
	if c.entries != nil && c.last.text == text {
		return c.last.compiled, nil
	}
	entry, found := c.entries[text]
	if !found {
		text = strings.Clone(text)
		compiled, weight, err := c.compile(text)
		if err != nil {
			return compiled, err
		}
		weight += 10 + len(text)
		if c.weight += weight; c.entries == nil || c.weight > maxCacheWeight {
			c.entries, c.weight = map[string]cached[T]{}, weight
		}
		entry = cached[T]{text, compiled}
		c.entries[text] = entry
	}
	c.last = entry
	return entry.compiled, nil
}
