package stdlib

import (
	_ "embed"
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // read only if the host has no zone files

	"temblor/codec/value"
	"temblor/pipeline/extract/strftime"
)

// zoneList is the names in the IANA database of 2024, sorted. A constant is a position in it, as in
// Tremor, so a new name may only be added at the end.
//
//go:embed timezones.txt
var zoneList string

var zoneNames = sync.OnceValue(func() []string { return strings.Fields(zoneList) })

func timezonesModule() Module {
	m := Module{Doc: "A constant for each IANA time zone: `EUROPE_OSLO` for Europe/Oslo, `ETC_GMT_PLUS_1` for Etc/GMT+1."}
	spelling := strings.NewReplacer("GMT-", "GMT_MINUS_", "+", "_PLUS_", "/", "_", "-", "_")
	for i, name := range zoneNames() {
		m.Constants = append(m.Constants, Constant{Name: strings.ToUpper(spelling.Replace(name)), Doc: name, Value: integer(i)})
	}
	return m
}

// zones are the time zones that one call site has used.
type zones struct{ *cache[*time.Location] }

func newZones() zones { return zones{&cache[*time.Location]{compile: loadZone}} }

func (z zones) find(zone value.Value) (*time.Location, error) {
	switch {
	case zone.Kind() == value.KindString:
		return z.get(zone.Str())
	case !zone.IsInteger():
		return nil, wrongType("a time zone", "string or integer", zone)
	case zone.Uint() >= uint64(len(zoneNames())):
		return nil, fmt.Errorf("there is no time zone with the number %d", zone.Int())
	default:
		return z.get(zoneNames()[zone.Uint()])
	}
}

func loadZone(name string) (_ *time.Location, weight int, _ error) {
	for _, offset := range []string{name, "+" + name} {
		if seconds, rest, valid := strftime.CutOffset(offset); valid && rest == "" && name != "UTC" {
			label := time.Unix(0, 0).In(time.FixedZone("", seconds)).Format("-07:00")
			return time.FixedZone(label, seconds), 0, nil
		}
	}
	// The first letter keeps out the other files that live among the host's zones.
	if location, err := time.LoadLocation(name); err == nil && name != "" && name != "Local" && name[0]-'A' < 26 {
		return location, 10, nil
	}
	return nil, 0, fmt.Errorf("there is no time zone %.60q; write a name such as \"Europe/Oslo\" or an offset such as \"+01:00\"", name)
}
