package window

import "temblor/pipeline/journal"

// timers is a queue of groups by when they are due. The timers of one queue all run equally long,
// so the order of setting is the order of expiry, and a linked list does a heap's job in constant
// time. Entry 0 is the list's head.
type timers struct {
	entries []timer
	touched *journal.Marks
}

type timer struct {
	due        int64 // 0 unless it is set
	prev, next groupID
}

// next returns the group that is due first and when, or 0 and 0.
func (t *timers) next() (groupID, int64) {
	if len(t.entries) == 0 {
		return 0, 0
	}
	id := t.entries[0].next
	return id, t.entries[id].due
}

// expired stops and returns a timer that is due by now, or returns 0.
func (t *timers) expired(now int64) groupID {
	id, due := t.next()
	if due > now {
		return 0
	}
	t.stop(id)
	return id
}

func (t *timers) set(id groupID, due int64) {
	t.stop(id)
	t.reach(id)
	prev := t.entries[0].prev
	if _, first := t.next(); due < first {
		prev = 0 // an event from before a boundary came after one from beyond it
	}
	next := t.entries[prev].next
	t.entries[id] = timer{max(due, 1), prev, next}
	t.entries[prev].next, t.entries[next].prev = id, id
	if t.touched != nil {
		t.touch(id)
	}
}

func (t *timers) reach(id groupID) {
	for int(id) >= len(t.entries) {
		t.entries = append(t.entries, timer{})
	}
}

// touch notes a timer that is being linked or unlinked, and its neighbours.
func (t *timers) touch(id groupID) {
	for _, linked := range [...]groupID{id, t.entries[id].prev, t.entries[id].next} {
		t.touched.Mark(uint32(linked))
	}
}

func (t *timers) stop(id groupID) {
	if int(id) >= len(t.entries) || t.entries[id].due == 0 {
		return
	}
	if t.touched != nil {
		t.touch(id)
	}
	entry := t.entries[id]
	t.entries[entry.prev].next, t.entries[entry.next].prev = entry.next, entry.prev
	t.entries[id] = timer{}
}
