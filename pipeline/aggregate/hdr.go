package aggregate

import (
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/HdrHistogram/hdrhistogram-go"

	"temblor/codec/value"
)

const (
	hdrDigits  = 2
	hdrCeiling = 1 << 62
)

func acceptHDR(v value.Value) error {
	if err := acceptNumber(v); err != nil {
		return err
	}
	if f := v.Float(); f >= 0 && f < hdrCeiling {
		return nil
	}
	return errors.New("needs a number from 0 up to 2^62")
}

type hdr struct {
	bare      []int64
	histogram *hdrhistogram.Histogram
}

func (h *hdr) Add(v value.Value) {
	if v.Kind() == value.KindInt {
		h.record(v.Int())
	} else {
		h.record(int64(v.Float()))
	}
}

func (h *hdr) record(n int64) {
	if h.histogram == nil && len(h.bare) < maxBareSamples {
		h.bare = append(h.bare, n)
		return
	}
	h.reach(n)
	_ = h.histogram.RecordValue(n) // it is within reach
}

// reach moves the samples to a histogram that has room for n. Unlike others, this library's
// histograms do not grow by themselves.
func (h *hdr) reach(n int64) {
	old := h.histogram
	if old != nil && n <= old.HighestTrackableValue() {
		return
	}
	if len(h.bare) > 0 {
		n = max(n, slices.Max(h.bare))
	}
	h.histogram = hdrhistogram.New(1, 1<<max(8, bits.Len64(uint64(n)))-1, hdrDigits)
	if old != nil {
		h.histogram.Merge(old)
	}
	for _, sample := range h.bare {
		_ = h.histogram.RecordValue(sample)
	}
	h.bare = nil
}

func (h *hdr) Merge(later *hdr) {
	for _, sample := range later.bare {
		h.record(sample)
	}
	if later.histogram != nil {
		h.reach(later.histogram.HighestTrackableValue())
		h.histogram.Merge(later.histogram)
	}
}

type hdrColumn struct {
	cells[hdr, *hdr]
	quantiles []quantile
	scratch   hdr // reports on the rows that have only bare samples
}

func newHDRColumn(quantiles []quantile) column { return &hdrColumn{quantiles: quantiles} }

func (c *hdrColumn) Result(arena *value.Arena, row Row) value.Value {
	h := c.states[row].histogram
	if h == nil {
		c.scratch.reach(0)
		c.scratch.histogram.Reset()
		c.scratch.Merge(&c.states[row])
		h = c.scratch.histogram
	}
	total := float64(h.TotalCount())
	// The library's own mean sums integers, which nanosecond timestamps overflow.
	var average, squares, seen float64
	for _, bar := range h.Distribution() {
		if bar.Count > 0 {
			middle, n := float64(bar.From+(bar.To-bar.From+1)/2), float64(bar.Count)
			seen += n
			squares += (middle - average) * (middle - average) * n * (seen - n) / seen
			average += (middle - average) * n / seen
		}
	}
	record := arena.NewRecord(7)
	record.Set("count", value.Int(h.TotalCount()))
	record.Set("min", value.Int(h.Min()))
	record.Set("max", value.Int(h.Max()))
	record.Set("mean", value.Float(average))
	record.Set("stdev", value.Float(math.Sqrt(squares/total)))
	record.Set("var", value.Float(squares/total))
	record.Set("percentiles", percentiles(arena, c.quantiles, func(q float64) value.Value {
		// The library rounds a rank to the nearest, but a percentile's rank rounds up.
		return value.Int(h.ValueAtPercentile(100 * max(1, math.Ceil(q*total)) / total))
	}))
	return record.Value()
}
