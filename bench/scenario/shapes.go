package scenario

import (
	"fmt"
	"strings"
)

// Shape is a kind of JSON line. Each has an ID, an agent, and a level that is "error" one time in five.
type Shape struct {
	Name string
	Line func(g *Generator, n int) string
	Bulk int
}

// JSONShapes returns well-formed lines that differ from the usual one in one respect each.
func JSONShapes() []Shape {
	return []Shape{
		{"60-bytes", (*Generator).tiny, 1},
		{"64-KiB", (*Generator).huge, 128},
		{"200-keys", (*Generator).wide, 10},
		{"deep", (*Generator).deep, 2},
		{"spaces", (*Generator).spaced, 1},
		{"key-order", (*Generator).shuffled, 1},
		{"escapes", (*Generator).escaped, 1},
	}
}

// Shapes returns json-filter and json-reshape on each shape, and json-filter on input with bad lines.
func Shapes() (all []Scenario) {
	for _, shape := range JSONShapes() {
		for _, s := range []Scenario{Filter(), Reshape()} {
			s.Name = shape.Name + strings.TrimPrefix(s.Name, "json")
			s.Line, s.Bulk = shape.Line, shape.Bulk
			all = append(all, s.aside())
		}
	}
	bad := Filter().aside()
	bad.Name, bad.Line, bad.PeerConfig = "malformed-filter", (*Generator).sometimesCut, "malformed.yaml"
	return append(all, bad)
}

// aside makes a scenario one of the many that are not headlines.
func (s Scenario) aside() Scenario {
	s.Goal, s.Brevity = 2, 6
	return s
}

func (g *Generator) around(n int, members string) string {
	return fmt.Sprintf(`{"id":"%s",%s,"level":"%s","agent":"curl"}`, ID(n), members, g.level())
}

func (g *Generator) tiny(n int) string { return g.around(n, fmt.Sprintf(`"ms":%d`, 100+g.IntN(900))) }

// huge is half one long text, and half an array of small records.
func (g *Generator) huge(n int) string {
	var b strings.Builder
	b.WriteString(`"body":"`)
	for b.Len() < 32<<10 {
		b.WriteString(g.sentence() + ". ")
	}
	b.WriteString(`","items":[`)
	for b.Len() < 64<<10-100 {
		fmt.Fprintf(&b, `{"path":"%s","code":%s,"hit":%t},`, g.path(), g.status(), g.percent(50))
	}
	return g.around(n, b.String()+"null]")
}

func (g *Generator) wide(n int) string {
	members := make([]string, 197)
	for i := range members {
		members[i] = fmt.Sprintf(`"attribute_%d":%s`, i, []string{`"` + g.word() + `"`, g.status(), `"` + g.client() + `"`}[i%3])
	}
	return g.around(n, strings.Join(members, ","))
}

// deep has 28 levels, as Fluent Bit takes little more.
func (g *Generator) deep(n int) string {
	inner := `"` + g.sentence() + `"`
	for range 14 {
		inner = fmt.Sprintf(`{"kind":"%s","code":%s,"causes":[%s,%d]}`, g.word(), g.status(), inner, g.IntN(100))
	}
	return g.around(n, `"error":`+inner)
}

// spaced is as Python's json.dumps writes.
func (g *Generator) spaced(n int) string {
	return strings.ReplaceAll(strings.ReplaceAll(g.JSON(n), `":`, `": `), `,"`, `, "`)
}

// shuffled has its keys in any order, as a hash map gives them.
func (g *Generator) shuffled(n int) string {
	var members []string
	for _, m := range [][2]string{
		{"id", ID(n)}, {"level", g.level()}, {"agent", g.browser()}, {"time", g.now().Format(millis)}, {"node", g.host()}, {"component", g.word()},
		{"message", g.sentence()}, {"method", g.method()}, {"target", g.path()}, {"code", g.status()}, {"remote", g.client()}, {"referer", g.path()},
	} {
		members = append(members, fmt.Sprintf("%q:%q", m[0], m[1]))
	}
	g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, ",") + "}"
}

func (g *Generator) escaped(n int) string {
	var b strings.Builder
	for b.Len() < 430 {
		b.WriteString(g.word() + g.pick(`\n\t`, `\"`, `\":\"`, `\\`, `\/`, `\u00e9`, `\u6771\u4eac`, `\ud83d\ude00`))
	}
	return g.around(n, `"message":"`+b.String()+`"`)
}

// sometimesCut ends one line in a hundred early.
func (g *Generator) sometimesCut(n int) string {
	line := g.JSON(n)
	if g.percent(1) {
		return line[:50+g.IntN(200)]
	}
	return line
}
