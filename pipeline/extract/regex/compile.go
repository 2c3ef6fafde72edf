package regex

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

type opcode uint8

const (
	opMatch   opcode = iota
	opLiteral        // only `then`
	opChar           // one member of the class
	opRun            // as many members as there are, for giving one back could not help
	opGreedy         // a run that gives members back
	opLazy           // a run that takes members only as it must
	opFork           // next, or else other
	opSave           // notes the position in slot `open`, until that is backtracked
	opAssert
)

// step is one instruction of a scanner. A run notes its start in slot open and its end in slot
// close, and must then be followed by a literal, so that one field of a log line is one step.
type step struct {
	op          opcode
	condition   syntax.EmptyOp
	min, max    int // max is -1 for no bound
	open, close int
	class       *class
	then        literal
	next, other *step
	follow      byteSet // what can come after a run, or start a fork's first branch
	otherStarts byteSet
}

var conditions = map[syntax.Op]syntax.EmptyOp{
	syntax.OpBeginLine: syntax.EmptyBeginLine, syntax.OpEndLine: syntax.EmptyEndLine,
	syntax.OpBeginText: syntax.EmptyBeginText, syntax.OpEndText: syntax.EmptyEndText,
	syntax.OpWordBoundary: syntax.EmptyWordBoundary, syntax.OpNoWordBoundary: syntax.EmptyNoWordBoundary,
}

// compiler builds steps from the last to the first, so that each knows what follows it.
type compiler struct {
	steps     []*step
	classes   map[*syntax.Regexp]*class
	starts    map[*step]byteSet
	unread    int // the slot for writes that nobody reads
	choices   int // how many alternations and repeats enclose the node in hand
	optional  bool
	emptyLoop bool
}

// compile returns nil for a pattern with a loop whose body can be empty.
func compile(tree *syntax.Regexp, unreadSlot int) *scanner {
	c := compiler{classes: map[*syntax.Regexp]*class{}, starts: map[*step]byteSet{}, unread: unreadSlot}
	first := c.node(tree, c.add(step{op: opMatch}))
	if c.emptyLoop {
		return nil
	}
	for _, s := range c.steps {
		c.decide(s)
	}
	s := &scanner{
		first: first, starts: c.startsOf(first), required: longestLiteral(tree),
		optional: c.optional, stepsPerByte: min(32+len(c.steps), 256),
	}
	if first.op == opAssert && first.condition == syntax.EmptyBeginText {
		s.first, s.anchored = first.next, true
	}
	return s
}

func (c *compiler) add(s step) *step {
	c.steps = append(c.steps, &s)
	return &s
}

func (c *compiler) node(tree *syntax.Regexp, next *step) *step {
	if class := c.classOf(tree); class != nil && tree.Op != syntax.OpLiteral {
		return c.add(step{op: opChar, class: class, next: next})
	}
	switch tree.Op {
	case syntax.OpEmptyMatch:
		return next
	case syntax.OpLiteral:
		return c.literal(tree, next)
	case syntax.OpCapture:
		return c.capture(tree, next)
	case syntax.OpConcat:
		for _, sub := range slices.Backward(tree.Sub) {
			next = c.node(sub, next)
		}
		return next
	case syntax.OpAlternate:
		last := len(tree.Sub) - 1
		rest := c.choice(tree.Sub[last], next)
		for _, sub := range slices.Backward(tree.Sub[:last]) {
			rest = c.add(step{op: opFork, next: c.choice(sub, next), other: rest})
		}
		return rest
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		if run := c.run(tree, next); run != nil {
			return run
		}
		return c.repeat(tree, next)
	default:
		return c.add(step{op: opAssert, condition: conditions[tree.Op], next: next})
	}
}

// choice compiles a node that a match may pass any number of times.
func (c *compiler) choice(tree *syntax.Regexp, next *step) *step {
	c.choices++
	defer func() { c.choices-- }()
	return c.node(tree, next)
}

// classOf returns the class of a node that is one character, else nil.
func (c *compiler) classOf(tree *syntax.Regexp) *class {
	if known := c.classes[tree]; known != nil {
		return known
	}
	var ranges []rune
	switch {
	case tree.Op == syntax.OpCharClass, tree.Op == syntax.OpNoMatch:
		ranges = tree.Rune
	case tree.Op == syntax.OpAnyChar:
		ranges = []rune{0, unicode.MaxRune}
	case tree.Op == syntax.OpAnyCharNotNL:
		ranges = []rune{0, '\n' - 1, '\n' + 1, unicode.MaxRune}
	case tree.Op == syntax.OpLiteral && len(tree.Rune) == 1:
		ranges = variants(tree.Rune[0], tree.Flags)
	default:
		return nil
	}
	c.classes[tree] = newClass(ranges)
	return c.classes[tree]
}

// variants returns the ranges of the characters that r stands for.
func variants(r rune, flags syntax.Flags) []rune {
	ranges := []rune{r, r}
	for other := unicode.SimpleFold(r); other != r && flags&syntax.FoldCase != 0; other = unicode.SimpleFold(other) {
		ranges = append(ranges, other, other)
	}
	slices.Sort(ranges)
	return ranges
}

// exactText returns the text of a literal that matches just those bytes.
func exactText(tree *syntax.Regexp) (string, bool) {
	inexact := func(r rune) bool { return !utf8.ValidRune(r) || len(variants(r, tree.Flags)) > 2 }
	if tree.Op != syntax.OpLiteral || slices.ContainsFunc(tree.Rune, inexact) {
		return "", false
	}
	return string(tree.Rune), true
}

func (c *compiler) literal(tree *syntax.Regexp, next *step) *step {
	if text, exact := exactText(tree); exact {
		return c.add(step{op: opLiteral, then: newLiteral(text), next: next})
	}
	for _, r := range slices.Backward(tree.Rune) {
		next = c.add(step{op: opChar, class: newClass(variants(r, tree.Flags)), next: next})
	}
	return next
}

func (c *compiler) capture(tree *syntax.Regexp, next *step) *step {
	start, end := 2*tree.Cap, 2*tree.Cap+1
	if c.choices > 0 {
		c.optional = true
	} else if run := c.run(tree.Sub[0], next); run != nil {
		// Every match passes here once, so what a failed try wrote needs no undoing.
		run.open, run.close = start, end
		return run
	}
	body := c.node(tree.Sub[0], c.add(step{op: opSave, open: end, next: next}))
	return c.add(step{op: opSave, open: start, next: body})
}

// bounds returns how often a node repeats its body, if it is a repeat.
func bounds(tree *syntax.Regexp) (least, most int, repeats bool) {
	switch tree.Op {
	case syntax.OpStar:
		return 0, -1, true
	case syntax.OpPlus:
		return 1, -1, true
	case syntax.OpQuest:
		return 0, 1, true
	default:
		return tree.Min, tree.Max, tree.Op == syntax.OpRepeat
	}
}

// run compiles a repeat of one character, and returns nil for any other node.
func (c *compiler) run(tree *syntax.Regexp, next *step) *step {
	least, most, repeats := bounds(tree)
	lazy := tree.Flags&syntax.NonGreedy != 0
	if !repeats || lazy && most >= 0 || c.classOf(tree.Sub[0]) == nil {
		return nil
	}
	s := step{op: opGreedy, min: least, max: most, open: c.unread, close: c.unread, class: c.classOf(tree.Sub[0]), next: next}
	if lazy {
		s.op = opLazy
	}
	if next.op == opLiteral {
		s.then, s.next = next.then, next.next
	}
	return c.add(s)
}

func (c *compiler) repeat(tree *syntax.Regexp, next *step) *step {
	least, most, _ := bounds(tree)
	body, rest := tree.Sub[0], next
	branch := func(fork, again *step) *step {
		if fork.next, fork.other = again, next; tree.Flags&syntax.NonGreedy != 0 {
			fork.next, fork.other = next, again
		}
		return fork
	}
	if most < 0 {
		c.emptyLoop = c.emptyLoop || canBeEmpty(body)
		loop := c.add(step{op: opFork})
		again := c.choice(body, loop)
		if rest = branch(loop, again); least > 0 {
			rest, least = again, least-1
		}
	}
	for range most - least {
		rest = branch(c.add(step{op: opFork}), c.choice(body, rest))
	}
	for range least {
		rest = c.choice(body, rest)
	}
	// A body that is repeated no times is never compiled, but its groups must read as absent.
	c.optional = c.optional || most == 0
	return rest
}

func canBeEmpty(tree *syntax.Regexp) bool {
	switch tree.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return false
	case syntax.OpAlternate:
		return slices.ContainsFunc(tree.Sub, canBeEmpty)
	}
	if least, _, repeats := bounds(tree); repeats && least == 0 {
		return true
	}
	return !slices.ContainsFunc(tree.Sub, func(sub *syntax.Regexp) bool { return !canBeEmpty(sub) })
}

// decide gives a choice the bytes that can start its branches.
func (c *compiler) decide(s *step) {
	switch s.op {
	case opFork:
		s.follow, s.otherStarts = c.startsOf(s.next), c.startsOf(s.other)
	case opGreedy, opLazy:
		if s.follow = c.followOf(s); s.min == s.max || !s.follow.overlaps(s.class.starts) {
			s.op = opRun
		}
	}
}

func (c *compiler) followOf(s *step) (set byteSet) {
	if s.then.text == "" {
		return c.startsOf(s.next)
	}
	set.add(int(s.then.text[0]))
	return set
}

// startsOf returns at least every byte at which a match from s can begin.
func (c *compiler) startsOf(s *step) byteSet {
	set, known := c.starts[s]
	switch {
	case known:
	case s.op == opMatch:
		set = anyStart
	case s.op == opFork:
		set = c.startsOf(s.next).union(c.startsOf(s.other))
	case s.condition == syntax.EmptyEndText:
		set.add(endOfText)
	case s.condition == syntax.EmptyEndLine:
		set.add(endOfText)
		set.add('\n')
	case s.class == nil:
		set = c.followOf(s)
	case s.op == opChar || s.min > 0:
		set = s.class.starts
	default:
		set = s.class.starts.union(c.followOf(s))
	}
	c.starts[s] = set
	return set
}

// longestLiteral returns text that every match holds, or "".
func longestLiteral(tree *syntax.Regexp) string {
	longest, _ := exactText(tree)
	if tree.Op == syntax.OpConcat || tree.Op == syntax.OpCapture || tree.Op == syntax.OpPlus {
		for _, sub := range tree.Sub {
			if text := longestLiteral(sub); len(text) > len(longest) {
				longest = text
			}
		}
	}
	return longest
}
