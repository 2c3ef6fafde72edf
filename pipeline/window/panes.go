package window

import "temblor/pipeline/aggregate"

// panes is the past of one sliding window: a row for each slice of it that had events. It is a
// queue made of two stacks, so that each pane is merged twice however long the window is.
type panes struct {
	queue []pane
	// Each of the first `folded` panes includes the later ones among them.
	folded int
	// recent is the merger of the other panes.
	recent aggregate.Row
	// open is where the pane that is filling starts.
	open int64
	// fresh means that some event has been in no emitted window yet.
	fresh bool
	// unsaved counts the panes that were sealed since a journal last saved the queue.
	unsaved uint32
}

type pane struct {
	start int64
	row   aggregate.Row
}

// seal moves the pane that is filling, if there is one, to the queue.
func (p *panes) seal(t *aggregate.Table, f *frame) {
	if f.row == 0 {
		return
	}
	if p.recent == 0 {
		p.recent = t.New()
	}
	t.Merge(p.recent, f.row)
	p.queue = append(p.queue, pane{p.open, f.row})
	p.unsaved++
	f.row = 0
}

// total returns a new row with every sealed pane.
func (p *panes) total(t *aggregate.Table) aggregate.Row {
	row := t.New()
	if p.folded > 0 {
		t.Merge(row, p.queue[0].row)
	}
	if p.recent != 0 {
		t.Merge(row, p.recent)
	}
	return row
}

// evict drops the panes that start before the given place.
func (p *panes) evict(t *aggregate.Table, before int64) {
	for len(p.queue) > 0 && p.queue[0].start < before {
		if p.folded == 0 {
			for i := len(p.queue) - 2; i > 0; i-- {
				t.Merge(p.queue[i].row, p.queue[i+1].row)
			}
			t.Free(p.recent)
			p.folded, p.recent = len(p.queue), 0
		}
		t.Free(p.queue[0].row)
		p.queue = p.queue[1:]
		p.folded--
	}
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
