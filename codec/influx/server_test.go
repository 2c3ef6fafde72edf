//go:build integration

package influx_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"temblor/codec/influx"
	"temblor/codec/internal/codectest"
	"temblor/codec/internal/wire"
	"temblor/codec/value"
)

const serverConfiguration = `
reporting-enabled = false
reporting-disabled = true
bind-address = %[1]q
[meta]
dir = "%[2]s/meta"
[data]
dir = "%[2]s/data"
wal-dir = "%[2]s/wal"
[monitor]
store-enabled = false
[logging]
level = "error"
[http]
bind-address = %[3]q
log-enabled = false
`

// server is the URL of an InfluxDB with the database `test`.
type server string

func startServer(t *testing.T) server {
	program, address := codectest.Tool(t, "influxd", "influxdb"), codectest.FreeAddress(t)
	codectest.Serve(t, address, fmt.Sprintf(serverConfiguration, codectest.FreeAddress(t), t.TempDir(), address), program, "run", "-config")
	s := server("http://" + address)
	s.query(t, "CREATE DATABASE test")
	return s
}

func (s server) post(t *testing.T, path, body string) []byte {
	t.Helper()
	response, err := http.Post(string(s)+path, "text/plain", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 {
		t.Fatalf("%s: %v %.2000s", response.Status, err, reply)
	}
	return reply
}

type series struct {
	Name    string
	Tags    map[string]string
	Columns []string
	Values  [][]json.RawMessage
}

func (s server) query(t *testing.T, query string) []series {
	t.Helper()
	var reply struct{ Results []struct{ Series []series } }
	if err := json.Unmarshal(s.post(t, "/query?db=test&epoch=ns&q="+url.QueryEscape(query), ""), &reply); err != nil {
		t.Fatal(err)
	}
	return reply.Results[0].Series
}

// readBack returns the stored points by their timestamps.
func (s server) readBack(t *testing.T, from string) map[int64]value.Value {
	points := map[int64]value.Value{}
	for _, one := range s.query(t, "SELECT * FROM "+from+" GROUP BY *") {
		tags := codectest.Members{}
		for key, text := range one.Tags {
			if text != "" {
				tags[key] = value.String(text)
			}
		}
		for _, row := range one.Values {
			fields := codectest.Members{}
			for i, cell := range row[1:] {
				if v := codectest.Parse(t, string(cell)); !v.IsNull() {
					fields[one.Columns[i+1]] = v
				}
			}
			points[codectest.Parse(t, string(row[0])).Int()] = point(one.Name, tags.Value(), fields.Value())
		}
	}
	return points
}

// sameInJSON allows for the server's writing whole floats without a point.
func sameInJSON(a, b value.Value) bool {
	return value.Equal(a, b) || a.Kind() == value.KindFloat && b.IsNumber() && a.Float() == b.Float()
}

// stamped gives a point a timestamp, and a measurement and field keys of its own: the server allows
// a key one type in a query.
func stamped(p value.Value, n int) value.Value {
	record := p.Record().Clone(nil, 0)
	record.Set("measurement", value.String(wire.Member(p, "measurement").Str()+strconv.Itoa(n)))
	fields := codectest.Members{}
	for _, f := range wire.Fields(wire.Member(p, "fields")) {
		fields[strconv.Itoa(n)+f.Key] = f.Value
	}
	record.Set("fields", fields.Value())
	record.Set("timestamp", value.Int(int64(n)))
	return record.Value()
}

func TestIntegrationServerReadsBackTheSameValues(t *testing.T) {
	s, c, r := startServer(t), codectest.New(t, influx.New, `{"keep_line_breaks":true}`), codectest.NewRandom()
	points := []value.Value{
		codectest.Parse(t, `{"measurement":"m","tags":{"dir":"C:\\Program Files\\new","list":"a b,c"},
			"fields":{"path":"C:\\temp\\new","drive":"E:\\","share":"\\\\host\\t","lines":"a\r\nb"}}`),
		c.Decode(t, `m n=7u`), c.Decode(t, typical),
	}
	for range 200 {
		points = append(points, awkwardPoint(r, true))
	}
	var batch strings.Builder
	for i, p := range points {
		batch.WriteString(c.Encode(stamped(p, i)) + "\n")
	}
	s.post(t, "/write?db=test", batch.String())
	stored := s.readBack(t, "/.*/")
	for i, p := range points {
		p = stamped(p, i)
		want := point(wire.Member(p, "measurement").Str(), wire.Member(p, "tags"), wire.Member(p, "fields"))
		if got := stored[int64(i)]; !value.EqualFunc(want, got, sameInJSON) {
			t.Errorf("wrote %s\n read %s", codectest.Show(want), codectest.Show(got))
		}
	}
}

func TestIntegrationServerReadsBackslashesAsTheDecoderDoes(t *testing.T) {
	const line = `m,dir=C:\temp\new path="C:\temp\new\r",quoted="\\n \"x\"" 1`
	s := startServer(t)
	s.post(t, "/write?db=test", line)
	if got, want := codectest.New(t, influx.New, "null").Decode(t, line), s.readBack(t, "m")[1]; !value.Equal(got, want) {
		t.Errorf("decoded %s, but the server read %s", codectest.Show(got), codectest.Show(want))
	}
}

func TestIntegrationServerLosesNoNeighbour(t *testing.T) {
	const trials = 3000
	s, c, r := startServer(t), codectest.New(t, influx.New, "null"), codectest.NewRandom()
	batch := []string{c.Encode(codectest.Parse(t, tags(`"drive":"E:\\","list":"a b,c"`)))}
	for i := range trials {
		if line := c.Encode(stamped(awkwardPoint(r, false), i)); !strings.HasPrefix(line, codectest.Fails("")) {
			batch = append(batch, line)
		}
		batch = append(batch, `neighbour s="x" `+strconv.Itoa(i))
	}
	s.post(t, "/write?db=test", strings.Join(batch, "\n"))
	if n := len(s.readBack(t, "neighbour")); n != trials {
		t.Errorf("%d of %d neighbours arrived", n, trials)
	}
	if got := s.readBack(t, "m")[1]; !value.EqualFunc(codectest.Parse(t, tags(`"drive":"E:","list":"a b,c"`)), got, sameInJSON) {
		t.Errorf("read %s", codectest.Show(got))
	}
}
