package listen

import "time"

// nap is how long a reader lets a trickle gather. Waking costs far more than one small event does.
const nap = 2 * time.Millisecond

// Pacer tells a reader when to sleep rather than wake for each event. Rare reads and large ones are
// never delayed. The zero Pacer never sleeps.
type Pacer struct {
	// Plenty is the bytes in one turn of the reader that are worth a wake-up. It must be well within
	// what the kernel buffers, or sleeping would slow the sender.
	Plenty int
	// Alarm is worth its descriptor for a reader that serves a whole listener. It may be nil.
	Alarm *Alarm

	gathered int
	lonely   int
	last     time.Time
}

// Note counts a read, and reports whether the reader should call Nap once it has read all there is.
func (p *Pacer) Note(bytes int) bool {
	if bytes >= p.Plenty {
		p.gathered, p.lonely = p.Plenty, 0
		return false
	}
	now := time.Now()
	frequent := now.Sub(p.last) < nap
	p.last = now
	if frequent {
		p.gathered, p.lonely = p.gathered+bytes, 0
	} else {
		p.lonely++
	}
	return frequent
}

// Sparse reports whether many small reads in a row have each come too late to be worth a nap.
func (p *Pacer) Sparse() bool { return p.lonely >= 8 }

// Nap ends a turn, and sleeps if it brought little.
func (p *Pacer) Nap() {
	if p.gathered < p.Plenty {
		p.Alarm.sleep(nap)
		p.last = time.Now()
	}
	p.gathered = 0
}
