package aggregate

import (
	"math"
	"math/bits"

	"github.com/DataDog/sketches-go/ddsketch/store"
)

// A sketch is saved as its bins that are not empty, each after its count; a count of 0 ends them.
// That keeps the format free of the libraries' own.

// mostInBin is more than any window counts, and keeps totals far from overflow.
const mostInBin = 1 << 48

func (s *restoring) bins(add func(bin, count int64) (sound bool)) {
	for count := s.Int(); count != 0; count = s.Int() {
		s.Require(count > 0 && count < mostInBin && add(s.Int(), count))
	}
}

func (h *hdr) Save(s *saving) {
	s.Count(len(h.bare))
	for _, sample := range h.bare {
		s.Int(sample)
	}
	if !s.Bool(h.histogram != nil) {
		return
	}
	s.Uint(uint64(bits.Len64(uint64(h.histogram.HighestTrackableValue()))))
	for _, bar := range h.histogram.Distribution() {
		if bar.Count > 0 {
			s.Int(bar.Count)
			s.Int(bar.From)
		}
	}
	s.Int(0)
}

func (h *hdr) Restore(s *restoring) {
	s.Each(func() {
		if sample := s.Int(); s.Require(sample >= 0 && sample < hdrCeiling) {
			h.record(sample)
		}
	})
	if !s.Bool() {
		return
	}
	if width := s.Uint(); s.Require(width < 63) {
		h.reach(1<<width - 1)
		s.bins(func(bin, count int64) bool { return bin >= 0 && h.histogram.RecordValues(bin, count) == nil })
	}
}

func (d *dds) stores() [2]store.Store {
	return [...]store.Store{d.sketched().GetPositiveValueStore(), d.sketch.GetNegativeValueStore()}
}

func (d *dds) Save(s *saving) {
	s.Float(d.total)
	d.least.Save(s)
	d.greatest.Save(s)
	s.Count(len(d.bare))
	s.floats(d.bare...)
	if !s.Bool(d.sketch != nil) {
		return
	}
	s.Uint(uint64(d.sketch.GetZeroCount()))
	for _, side := range d.stores() {
		side.ForEach(func(bin int, count float64) (stop bool) {
			s.Int(int64(count))
			s.Int(int64(bin))
			return false
		})
		s.Int(0)
	}
}

func (d *dds) Restore(s *restoring) {
	// No float has a bin further out.
	const furthestBin = 40_000
	d.total = s.Float()
	d.least.Restore(s)
	d.greatest.Restore(s)
	s.Each(func() {
		if sample := s.Float(); s.Require(math.Abs(sample) <= ddsCeiling) {
			d.record(sample)
		}
	})
	if !s.Bool() {
		return
	}
	_ = d.sketched().AddWithCount(0, float64(s.Uint()))
	for _, side := range d.stores() {
		s.bins(func(bin, count int64) bool {
			if bin < -furthestBin || bin > furthestBin {
				return false
			}
			side.AddWithCount(int(bin), float64(count))
			return true
		})
	}
}
