package json

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"strings"
	"testing"

	"temblor/codec/value"
)

func shapes() [][2]string {
	log := `{"time":"2031-05-06T07:08:09.101Z","node":"gate-17","unit":"billing","text":"charge accepted after second attempt on the fallback provider route",` +
		`"request":{"verb":"PUT","target":"/v2/invoices/88213/lines","code":201,"size":4410,"from":"203.0.113.77"},"elapsed":41.207,"level":"warn",` +
		`"span":"9f8e7d6c5b4a39281706f5e4d3c2b1a0","labels":["eu","paid"],"replayed":false,"cause":null,"client":"curl/8.11.1 (x86_64-pc-linux-gnu) OpenSSL/3.4.0 zlib/1.3.1"}`
	var wide, numbers []string
	for i := range 200 {
		wide = append(wide, fmt.Sprintf(`"field_%d":"value %d"`, i, i*7919))
		numbers = append(numbers, fmt.Sprint(float64(i*7919)/100))
	}
	var pretty bytes.Buffer
	many := "[" + strings.Repeat(log+",", 139) + log + "]"
	_ = stdjson.Indent(&pretty, []byte(many), "", "        ")
	trace := func(lines int) string {
		return `{"level":"error","trace":"` + strings.Repeat(`\tat org.example.billing.Ledger.post(\"Ledger.java\":417)\n`, lines) + `"}`
	}
	return [][2]string{
		{"tiny", `{"level":"info","text":"connection closed by peer","n":42}`},
		{"log", log},
		{"spaced", strings.NewReplacer(`":`, `": `, `,"`, `, "`).Replace(log)},
		{"200keys", "{" + strings.Join(wide, ",") + "}"},
		{"numbers", "[" + strings.Join(numbers, ",") + "]"},
		{"deep", strings.Repeat(`{"a":[`, 50) + strings.Repeat(`]}`, 50)},
		{"escapes", trace(10)},
		{"escapes6KiB", trace(100)},
		{"unicode", `{"text":"` + strings.Repeat("接続がピアによって閉じられました ", 40) + `"}`},
		{"64KiB", many},
		{"indented", pretty.String()},
	}
}

// BenchmarkDecoders is what the choice in suitsTape rests on.
func BenchmarkDecoders(b *testing.B) {
	for _, shape := range shapes() {
		var arena value.Arena
		text, tape := shape[1], newTape()
		lazy, deep := &scanner{limits: limits, arena: &arena}, &scanner{limits: limits, arena: &arena, deep: true}
		run := func(name string, decode func() bool) {
			b.Run(shape[0]+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				b.ReportAllocs()
				for b.Loop() {
					if arena.Reset(); !decode() {
						b.Fatal("not decoded")
					}
				}
			})
		}
		run("span", func() bool { _, _, err := lazy.document(text); return err == nil })
		glimpsing := &scanner{limits: limits, arena: &arena, memory: new(memory)}
		run("span-one-key", func() bool { v, _, err := glimpsing.document(text); v.Get("level"); return err == nil })
		run("span-whole", func() bool { _, _, err := deep.document(text); return err == nil })
		if tape != nil {
			run("simdjson", func() bool { _, ok := tape.decode(text, deep); return ok })
		}
	}
}
