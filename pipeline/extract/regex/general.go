package regex

import (
	"regexp/syntax"
	"unicode/utf8"
)

// automaton follows every path through the pattern at once, a character at a time, keeping only
// the most preferred of the paths that meet.
type automaton struct {
	program    *syntax.Prog
	anchored   bool
	reached    []uint64 // the round in which each instruction was last reached
	round      uint64
	now, ahead paths
	blank      []int
}

// paths are the instructions that wait for a character, best first, each with its own spans.
type paths struct {
	waiting []uint32
	spans   []int
}

func (p *paths) reset() { p.waiting, p.spans = p.waiting[:0], p.spans[:0] }

func newAutomaton(tree *syntax.Regexp, slots int) *automaton {
	program, _ := syntax.Compile(tree.Simplify()) // it fails on no tree that Parse made
	a := &automaton{
		program: program, anchored: program.StartCond()&syntax.EmptyBeginText != 0,
		reached: make([]uint64, len(program.Inst)), blank: make([]int, slots),
	}
	for i := range a.blank {
		a.blank[i] = -1
	}
	return a
}

func (a *automaton) search(text string, pos int, best []int) (found bool) {
	a.ahead.reset()
	for a.round++; ; {
		if !found && (pos == 0 || !a.anchored) {
			a.blank[0] = pos
			a.follow(uint32(a.program.Start), text, pos, a.blank)
		}
		a.now, a.ahead = a.ahead, a.now
		a.ahead.reset()
		a.round++
		r, size := utf8.DecodeRuneInString(text[pos:])
		for i, pc := range a.now.waiting {
			inst, spans := &a.program.Inst[pc], a.now.spans[i*len(best):][:len(best)]
			if inst.Op == syntax.InstMatch {
				copy(best, spans)
				best[1], found = pos, true
				break
			}
			if size > 0 && inst.MatchRune(r) {
				a.follow(inst.Out, text, pos+size, spans)
			}
		}
		if size == 0 || len(a.ahead.waiting) == 0 && (found || a.anchored) {
			return found
		}
		pos += size
	}
}

// follow adds to the paths ahead all that pc leads to without reading a character.
func (a *automaton) follow(pc uint32, text string, pos int, spans []int) {
	if a.reached[pc] == a.round {
		return
	}
	a.reached[pc] = a.round
	switch inst := &a.program.Inst[pc]; inst.Op {
	case syntax.InstFail:
	case syntax.InstAlt, syntax.InstAltMatch:
		a.follow(inst.Out, text, pos, spans)
		a.follow(inst.Arg, text, pos, spans)
	case syntax.InstNop:
		a.follow(inst.Out, text, pos, spans)
	case syntax.InstEmptyWidth:
		if satisfied(syntax.EmptyOp(inst.Arg), text, pos) {
			a.follow(inst.Out, text, pos, spans)
		}
	case syntax.InstCapture:
		before := spans[inst.Arg]
		spans[inst.Arg] = pos
		a.follow(inst.Out, text, pos, spans)
		spans[inst.Arg] = before
	default:
		a.ahead.waiting, a.ahead.spans = append(a.ahead.waiting, pc), append(a.ahead.spans, spans...)
	}
}
