package frame

import (
	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/value"
)

type chunkConfig struct {
	MaxBytes config.Size `config:"max_bytes,required" doc:"The most bytes in a message."`
}

func (c *chunkConfig) Validate() error {
	if c.MaxBytes == 0 {
		return config.Invalid("max_bytes", "it must be more than 0")
	}
	return nil
}

type collectConfig struct {
	MaxBytes config.Size `config:"max_bytes|max-bytes" doc:"How much to collect before passing it on."`
}

func planChunk(settings value.Value) (outputStep, error) {
	var c chunkConfig
	err := config.Bind(settings, &c)
	return collectStep(sizeLimit{}.orSetting(int(c.MaxBytes), "chunk", "max_bytes"), true), err
}

func planCollect(settings value.Value, limits codec.Limits) (outputStep, error) {
	var c collectConfig
	err := config.Bind(settings, &c)
	return collectStep(eventLimit(limits).orSetting(int(c.MaxBytes), "collect", "max_bytes"), false), err
}

func collectStep(limit sizeLimit, chunks bool) outputStep {
	return outputStep{stateful: true, make: func(next send) outputStage {
		return &collector{limit: limit, chunks: chunks, next: next}
	}}
}

// collector is the `chunk` and `collect` postprocessors, which join events without cutting any.
type collector struct {
	limit sizeLimit
	// chunks means that the limit is never passed, and that the end of a batch ends a message.
	chunks    bool
	next      send
	collected []byte
	ingestNS  int64
}

func (c *collector) write(message []byte, ingestNS int64) error {
	if c.chunks && len(message) > c.limit.bytes {
		return c.limit.exceeded
	}
	if len(c.collected)+len(message) > c.limit.bytes {
		if err := c.flush(true); err != nil {
			return err
		}
	}
	if len(c.collected) == 0 {
		c.ingestNS = ingestNS
	}
	if c.collected = append(c.collected, message...); len(c.collected) >= c.limit.bytes {
		return c.flush(true)
	}
	return nil
}

func (c *collector) holding() bool { return len(c.collected) > 0 }

func (c *collector) flush(end bool) error {
	if !c.holding() || !end && !c.chunks {
		return nil
	}
	err := c.next(c.collected, c.ingestNS)
	c.collected = emptied(c.collected)
	return err
}
