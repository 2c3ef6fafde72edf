package scenario

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// Every line carries its number once, after this mark, so that output can be traced to input.
const mark = "qx"

// Generator makes plausible, varied log lines. The same seed gives the same lines.
type Generator struct {
	*rand.Rand
	clock time.Time
}

// NewGenerator returns a generator with the given seed.
func NewGenerator(seed uint64) *Generator {
	return &Generator{rand.New(rand.NewPCG(seed, seed)), time.Date(2027, 3, 14, 9, 0, 0, 0, time.UTC)}
}

// ID returns the text that identifies line n.
func ID(n int) string { return fmt.Sprintf("%s%07d", mark, n) }

// number finds the ID in a line.
func number(line string) (int, bool) {
	_, digits, _ := strings.Cut(line, mark)
	n, err := strconv.ParseUint(digits[:min(len(digits), len(ID(0))-len(mark))], 10, 31)
	return int(n), err == nil
}

// Lines returns n lines, made from a fresh generator.
func Lines(line func(*Generator, int) string, n int, seed uint64) []string {
	g, lines := NewGenerator(seed), make([]string, n)
	for i := range lines {
		lines[i] = line(g, i)
	}
	return lines
}

// Join returns lines as the bytes of a stream.
func Join(lines []string) []byte { return []byte(strings.Join(lines, "\n") + "\n") }

func (g *Generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *Generator) percent(p int) bool { return g.IntN(100) < p }

func (g *Generator) now() time.Time {
	g.clock = g.clock.Add(time.Duration(g.IntN(5_000_000)))
	return g.clock
}

func (g *Generator) word() string {
	return g.pick("lease", "renewed", "upstream", "closed", "worker", "index", "flushed", "token", "expired", "replica", "behind", "cart", "saved", "probe")
}

func (g *Generator) sentence() string {
	words := make([]string, 6+g.IntN(12))
	for i := range words {
		words[i] = g.word()
	}
	return strings.Join(words, " ")
}

func (g *Generator) level() string { return g.pick("info", "info", "info", "warn", "error") }

func (g *Generator) host() string { return fmt.Sprintf("node-%03d", g.IntN(300)) }

func (g *Generator) client() string { return fmt.Sprintf("203.0.%d.%d", g.IntN(256), g.IntN(256)) }

func (g *Generator) path() string {
	return fmt.Sprintf("/shop/v%d/%s/%d", 1+g.IntN(3), g.word(), g.IntN(100_000))
}

func (g *Generator) method() string { return g.pick("GET", "GET", "GET", "POST", "PUT", "DELETE") }

func (g *Generator) status() string { return g.pick("200", "200", "200", "201", "304", "404", "503") }

func (g *Generator) browser() string {
	return fmt.Sprintf(g.pick(
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/%d.0",
		"Mozilla/5.0 (Macintosh; Intel Mac OS X 14_6) Gecko/20100101 Firefox/%d.0",
	), 100+g.IntN(50))
}

const millis = "2006-01-02T15:04:05.000Z"

// JSON returns a nested line of about 500 bytes. A fifth have the level "error"; 5% have escapes,
// 5% text beyond ASCII, and 12% an extra key that shifts the others.
func (g *Generator) JSON(n int) string {
	message, extra, level := g.sentence(), "", g.level()
	if g.percent(5) {
		message += `: \"C:\\spool\"\n\tat frame 3`
	}
	if g.percent(5) {
		message += " für Zoë, 東京"
	}
	if g.percent(12) {
		extra = fmt.Sprintf(`"attempt":%d,`, 1+g.IntN(9))
	}
	return fmt.Sprintf(`{"time":"%s","id":"%s",%s"node":"%s","component":"%s","message":"%s",`+
		`"request":{"method":"%s","target":"%s","code":%s,"size":%d,"remote":"%s"},"elapsed_ms":%d.%d5,"level":"%s",`+
		`"trace":"%016x%016x","labels":["%s","%s"],"sampled":%t,"cause":null,"agent":"%s"}`,
		g.now().Format(millis), ID(n), extra, g.host(), g.word(), message,
		g.method(), g.path(), g.status(), g.IntN(90_000), g.client(), g.IntN(900), g.IntN(10), level,
		g.Uint64(), g.Uint64(), g.word(), g.word(), g.percent(50), g.browser())
}

// Influx returns a point with three tags and six fields.
func (g *Generator) Influx(n int) string {
	load := func() string { return fmt.Sprintf("%d.%d5", g.IntN(100), g.IntN(10)) }
	return fmt.Sprintf(`%s,device=%s,host=%s,zone=%s busy=%s,wait=%s,steal=%s,tasks=%di,up=%t,mode="%s" %d`,
		g.pick("cpu", "disk", "net"), ID(n), g.host(), g.pick("eu-north", "us-east", "ap-south"),
		load(), load(), load(), g.IntN(500), g.percent(90), g.word(), g.now().UnixNano())
}

// Access returns a line in the combined log format.
func (g *Generator) Access(n int) string {
	return fmt.Sprintf(`%s - %s [%s] "%s %s HTTP/1.1" %s %d "https://www.example.org%s" "%s"`,
		g.client(), ID(n), g.now().Format("02/Jan/2006:15:04:05 -0700"), g.method(), g.path(), g.status(), g.IntN(90_000), g.path(), g.browser())
}

// Syslog returns an RFC 5424 message.
func (g *Generator) Syslog(n int) string {
	return fmt.Sprintf("<%d>1 %s %s %s %d M%d - %s %s",
		g.IntN(192), g.now().Format(millis), g.host(), g.pick("cron", "postfix", "kubelet"), g.IntN(32768), g.IntN(100), ID(n), g.sentence())
}

// Docker returns a line of Docker's json-file driver, from an application that logs JSON.
func (g *Generator) Docker(n int) string {
	logged := fmt.Sprintf(`{"level":"%s","id":"%s","msg":"%s","path":"%s","status":%s}`, g.level(), ID(n), g.sentence(), g.path(), g.status())
	return fmt.Sprintf(`{"log":%q,"stream":"%s","time":"%s"}`, logged+"\n", g.pick("stdout", "stdout", "stderr"), g.now().Format(time.RFC3339Nano))
}

// Statsd returns a counter, or one time in four a timer, of 1,000 metrics in all.
func (g *Generator) Statsd(int) string {
	metric := g.IntN(1000)
	if metric%4 == 0 {
		return fmt.Sprintf("shop_checkout_latency_%d:%d|ms", metric, 1+g.IntN(900))
	}
	return fmt.Sprintf("shop_checkout_requests_%d:%d|c", metric, 1+g.IntN(5))
}
