package aggregate

import (
	"errors"
	"math"

	"github.com/DataDog/sketches-go/ddsketch"

	"temblor/codec/value"
)

const (
	ddsAccuracy = 0.01
	ddsCeiling  = 1e300
)

func acceptDDS(v value.Value) error {
	if err := acceptNumber(v); err != nil {
		return err
	}
	if math.Abs(v.Float()) <= ddsCeiling {
		return nil
	}
	return errors.New("needs a number between -1e300 and 1e300")
}

// The library fails only on other settings, on samples that acceptDDS refuses and on empty
// sketches, so its errors are not looked at below.
type dds struct {
	bare   []float64
	sketch *ddsketch.DDSketch
	// The sketch only estimates these.
	total    float64
	least    least
	greatest greatest
}

func (d *dds) Add(v value.Value) {
	d.total += v.Float()
	d.least.Add(v)
	d.greatest.Add(v)
	d.record(v.Float())
}

func (d *dds) record(sample float64) {
	if d.sketch == nil && len(d.bare) < maxBareSamples {
		d.bare = append(d.bare, sample)
		return
	}
	_ = d.sketched().Add(sample)
}

func (d *dds) sketched() *ddsketch.DDSketch {
	if d.sketch == nil {
		d.sketch, _ = ddsketch.LogUnboundedDenseDDSketch(ddsAccuracy)
		for _, sample := range d.bare {
			_ = d.sketch.Add(sample)
		}
		d.bare = nil
	}
	return d.sketch
}

func (d *dds) Merge(later *dds) {
	d.total += later.total
	d.least.Merge(&later.least)
	d.greatest.Merge(&later.greatest)
	for _, sample := range later.bare {
		d.record(sample)
	}
	if later.sketch != nil {
		_ = d.sketched().MergeWith(later.sketch)
	}
}

type ddsColumn struct {
	cells[dds, *dds]
	quantiles []quantile
	scratch   dds // reports on the rows that have only bare samples
}

func newDDSColumn(quantiles []quantile) column { return &ddsColumn{quantiles: quantiles} }

func (c *ddsColumn) Result(arena *value.Arena, row Row) value.Value {
	d := &c.states[row]
	sketch := d.sketch
	if sketch == nil {
		sketch = c.scratch.sketched()
		sketch.Clear()
		c.scratch.Merge(d)
	}
	record := arena.NewRecord(6)
	record.Set("count", value.Int(int64(sketch.GetCount())))
	record.Set("sum", value.Float(d.total))
	record.Set("min", d.least.Result(arena))
	record.Set("max", d.greatest.Result(arena))
	record.Set("mean", value.Float(d.total/sketch.GetCount()))
	record.Set("percentiles", percentiles(arena, c.quantiles, func(q float64) value.Value {
		estimate, _ := sketch.GetValueAtQuantile(q)
		return value.Float(roundUp(estimate))
	}))
	return record.Value()
}

// roundUp drops the digits that an estimate cannot vouch for. It leaves one decimal, as Tremor
// does, or three significant digits where that is more.
func roundUp(estimate float64) float64 {
	size := math.Abs(estimate)
	if size < 1/ddsCeiling {
		return estimate
	}
	scale := math.Pow10(max(1, 2-int(math.Floor(math.Log10(size)))))
	return math.Ceil(estimate*scale) / scale
}
