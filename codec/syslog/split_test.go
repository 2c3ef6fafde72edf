package syslog_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"temblor/codec"
	"temblor/codec/frame"
	"temblor/codec/syslog"
	"temblor/codec/value"
)

type fates []string

func (f *fates) Frame(got frame.Frame)           { *f = append(*f, string(got.Data)) }
func (f *fates) Reject(_ frame.Frame, why error) { *f = append(*f, why.Error()) }

func (f *fates) Frames(run *frame.Run) {
	for i := range run.Spans {
		f.Frame(run.Frame(i))
	}
}

func TestSheddingAMessageCostsOnlyThatMessage(t *testing.T) {
	long := "<13>" + strings.Repeat("x", 500)
	for _, stream := range []string{fmt.Sprintf("%d %s5 <13>a5 <13>b", len(long), long), long + "\n<13>a\n<13>b\n"} {
		format, err := syslog.New(value.Null(), codec.DefaultLimits())
		if err != nil {
			t.Fatal(err)
		}
		decoding, err := frame.NewDecoding(frame.DecodeOptions{Codec: format.Traits(), Limits: codec.DefaultLimits()})
		if err != nil {
			t.Fatal(err)
		}
		var got fates
		reader := decoding.NewReader(&got)
		reader.Write([]byte(stream[:100]), 1)
		reader.Shed(errors.New("shed"))
		reader.Write([]byte(stream[100:]), 1)
		if reader.Close(); !slices.Equal(got, fates{"shed", "<13>a", "<13>b"}) {
			t.Errorf("got %q", got)
		}
	}
}
