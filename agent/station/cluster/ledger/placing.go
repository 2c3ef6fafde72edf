package ledger

import (
	"crypto/sha256"

	"temblor/agent/station/task"
)

// Duty is what a station is to do about a slot.
type Duty int

// The duties.
const (
	None  Duty = iota // not to run it, and to stop at once if it does
	Hold              // to run it
	Yield             // to finish what it has in hand, and give it up
)

// Slots lists a plan's slots.
func Slots(plan task.Plan) (slots []Slot) {
	for i, t := range plan.Tasks {
		for partition := range t.Partitions {
			slots = append(slots, Slot{i, partition})
		}
	}
	return slots
}

// Holder returns the live station with the latest claim to a slot, or "".
func (d Deployment) Holder(live []Lease, slot Slot) (station string) {
	claim, latest := d.Claim(slot), uint64(0)
	for _, l := range live {
		if l.Claims[claim] > latest {
			station, latest = l.Station, l.Claims[claim]
		}
	}
	return station
}

// Duties shares a flow's slots among the live stations, and returns one station's part.
//
// Each slot is meant for the station, of those with the labels, that has the fewest of the flow's
// slots so far; a hash breaks ties. A task with sources stays where it is. A station takes a slot
// only when nobody holds it, so stations that see the same leases never run the same slot.
func (d Deployment) Duties(plan task.Plan, live []Lease, station string) map[Slot]Duty {
	duties, load := map[Slot]Duty{}, map[string]int{}
	for _, slot := range Slots(plan) {
		t, holder := plan.Tasks[slot.Task], d.Holder(live, slot)
		var meant, meantLot string
		for _, l := range live {
			if !l.suits(d, t) {
				continue
			}
			if t.Reads && l.Station == holder {
				meant = holder
				break
			}
			sum := sha256.Sum256([]byte(d.Claim(slot) + l.Station))
			if lot := string(sum[:]); meant == "" || load[l.Station] < load[meant] || load[l.Station] == load[meant] && lot > meantLot {
				meant, meantLot = l.Station, lot
			}
		}
		load[meant]++
		switch {
		case meant == station && (holder == station || holder == ""):
			duties[slot] = Hold
		case holder == station:
			duties[slot] = Yield
		}
	}
	return duties
}

func (l Lease) suits(d Deployment, t task.Task) bool {
	for key, wanted := range t.Labels {
		if has, ok := l.Labels[key]; !ok || has != wanted {
			return false
		}
	}
	return !l.Leaving && l.Unable[d] == ""
}
