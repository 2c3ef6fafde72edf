package statsd_test

import (
	"testing"

	"temblor/codec"
	"temblor/codec/internal/codectest"
	"temblor/codec/statsd"
)

// White space after a line changes nothing but the way in which it is cut.
func TestBareLinesAgree(t *testing.T) {
	c := codectest.New(t, statsd.New, "null")
	decode := func(line string) string {
		v, err := c.NewDecoder(codec.Demand{}).Decode([]byte(line), c.Input())
		if err != nil {
			return err.Error()
		}
		return codectest.Show(v)
	}
	for _, name := range []string{"", "a", "shop.requests", "#a", " a", "\ta", "a b", "a|b", `a"b`, "a\nb", "é", "a\xE9", "a:b"} {
		for _, number := range []string{"", "0", "7", "07", "10", "905", "12345", "123456", "1234567", "-1", "+1", "1.5", "999999999999999", "99999999999999999999", "x"} {
			for _, rest := range []string{"", "|", "|c", "|g", "|ms", "|h", "|d", "|s", "|m", "|c\x00", "c", "|mc", "|c|@0.5"} {
				if line := name + ":" + number + rest; decode(line) != decode(line+" ") {
					t.Errorf("%q: got %s, want %s", line, decode(line), decode(line+" "))
				}
			}
		}
	}
}
