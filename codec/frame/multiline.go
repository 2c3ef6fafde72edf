package frame

import (
	"regexp"
	"time"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/frame/traces"
	"temblor/codec/value"
)

type multilineConfig struct {
	Start        *string       `config:"start" doc:"A regular expression for the first line of a record."`
	Continuation *string       `config:"continuation" doc:"A regular expression for the later lines of a record."`
	Preset       *string       `config:"preset" doc:"The stack traces to keep together: java, python or go."`
	Timeout      time.Duration `config:"timeout" doc:"How long a record waits for its next line."`
	MaxLength    config.Size   `config:"max_length" doc:"The most bytes in a record."`
}

// lineRule says which lines belong together.
type lineRule struct {
	continues traces.Rule
	// orphansAlone means that a line that continues nothing is a record by itself. A start
	// pattern that never matches then costs no data.
	orphansAlone bool
	timeout      time.Duration
}

func (c *multilineConfig) rule() (*lineRule, error) {
	rule := &lineRule{timeout: c.Timeout, orphansAlone: c.Start != nil}
	key, pattern := "start", c.Start
	switch {
	case c.Timeout == 0:
		return nil, config.Invalid("timeout", "it must be more than 0")
	case c.Preset != nil && c.Start == nil && c.Continuation == nil:
		var err error
		rule.continues, err = traces.Preset(*c.Preset)
		return rule, config.Under(err, "preset")
	case c.Preset != nil || (c.Start == nil) == (c.Continuation == nil):
		return nil, &config.Error{Message: "expected exactly one of `start`, `continuation` and `preset`"}
	case c.Continuation != nil:
		key, pattern = "continuation", c.Continuation
	}
	compiled, err := regexp.Compile(*pattern)
	rule.continues = func(_ *traces.State, _, line string) bool { return compiled.MatchString(line) != rule.orphansAlone }
	return rule, config.Under(err, key)
}

func planMultiline(settings value.Value, limits codec.Limits) (step, error) {
	c := multilineConfig{Timeout: time.Second}
	if err := config.Bind(settings, &c); err != nil {
		return step{}, err
	}
	rule, err := c.rule()
	limit := eventLimit(limits).orSetting(int(c.MaxLength), "multiline", "max_length")
	return step{role: wantsLines | joinsLines, limit: limit, make: func() stage {
		return &multiline{joiner: joiner{limit: limit}, lineRule: rule}
	}}, err
}

// multiline is the `multiline` preprocessor. A blank line neither starts nor ends a record: it is
// kept if the record goes on after it.
type multiline struct {
	joiner
	*lineRule
	states [streamCount]traces.State
	blanks [streamCount]int
}

func (m *multiline) put(p piece) {
	record, state, blanks := &m.records[p.stream], &m.states[p.stream], &m.blanks[p.stream]
	if len(p.Data) == 0 {
		*blanks++
		return
	}
	sofar := value.Borrow(record.data)
	if !record.open {
		*state, sofar = 0, ""
	}
	switch continues := m.continues(state, sofar, value.Borrow(p.Data)); {
	case continues && record.open:
		for range *blanks + 1 {
			m.hold(record, []byte{'\n'}, m.limit, 0)
		}
		m.extend(&p, p.Data)
	case continues && m.orphansAlone:
		m.emit(p)
	default:
		m.release(p.stream)
		m.open(&p)
	}
	*blanks, record.deadline = 0, m.reader.now+int64(m.timeout)
}

func (m *multiline) expire(now int64) {
	m.releaseIf(func(record *part) bool { return record.deadline <= now })
}
