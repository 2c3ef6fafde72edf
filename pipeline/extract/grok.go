package extract

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/elastic/go-grok/patterns"

	"temblor/codec/spell"
)

// The user's own definitions are in the file that the variable names, or else where Tremor has them.
const (
	grokFileVariable = "TEMBLOR_GROK_PATTERNS"
	tremorGrokFile   = "/etc/tremor/grok.patterns"
	maxGrokExpansion = 128 << 10
)

// classicPatterns replace those of the library that have other field names than Tremor's, or that
// refuse text which Tremor's accept.
var classicPatterns = map[string]string{
	"MONTHNUM":       `1[0-2]|0?[1-9]`,
	"MONTHNUM2":      `1[0-2]|0[1-9]`,
	"BASE10NUM":      `[+-]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)`,
	"UNIXPATH":       `/[\w/%!$@:.,+~-]*`,
	"URIPATH":        `/[A-Za-z0-9/$.+!*'(){},~:;=@#%&_-]*`,
	"URIHOST":        `%{IPORHOST}(?::%{POSINT:port})?`,
	"SYSLOGPROG":     `%{PROG:program}(?:\[%{POSINT:pid}\])?`,
	"SYSLOGFACILITY": `<%{NONNEGINT:facility}.%{NONNEGINT:priority}>`,
	"SYSLOGBASE":     `%{SYSLOGTIMESTAMP:timestamp} (?:%{SYSLOGFACILITY} )?%{SYSLOGHOST:logsource} %{SYSLOGPROG}:`,
	"SYSLOGBASE2": `(?:%{SYSLOGTIMESTAMP:timestamp}|%{TIMESTAMP_ISO8601:timestamp8601}) (?:%{SYSLOGFACILITY} )?` +
		`%{SYSLOGHOST:logsource}(?: %{SYSLOGPROG}:)?`,
	"HTTPD_COMMONLOG": `%{IPORHOST:clientip} %{HTTPDUSER:ident} %{HTTPDUSER:auth} \[%{HTTPDATE:timestamp}\] ` +
		`"(?:%{WORD:verb} %{NOTSPACE:request}(?: HTTP/%{NUMBER:httpversion})?|%{DATA:rawrequest})" ` +
		`%{NUMBER:response} (?:%{NUMBER:bytes}|-)`,
	"HTTPD_COMBINEDLOG": `%{HTTPD_COMMONLOG} %{QS:referrer} %{QS:agent}`,
}

// grok writes a pattern out as a regular expression.
type grok struct {
	sets   []map[string]string // the first to have a name wins
	source []byte
	open   []string // the definitions being written out
}

func newGrok() (*grok, error) {
	own, err := readGrokFile()
	return &grok{sets: []map[string]string{
		own, classicPatterns, patterns.Default, patterns.Httpd, patterns.Syslog, patterns.AWS, patterns.Bind9,
		patterns.Bro, patterns.Exim, patterns.Firewalls, patterns.HAProxy, patterns.Java, patterns.Junos, patterns.Maven,
		patterns.MCollective, patterns.MongoDB, patterns.PostgreSQL, patterns.Rails, patterns.Redis, patterns.Ruby, patterns.Squid,
	}}, err
}

func compileGrok(pattern string, options Options) (Extractor, error) {
	g, err := newGrok()
	if err == nil {
		err = g.expand(pattern)
	}
	if err != nil {
		return nil, err
	}
	// Grok follows Ruby: `^` and `$` hold at each line, and `(?m)` lets `.` match a line break.
	return newRe("(?m)"+strings.ReplaceAll(string(g.source), "(?m)", "(?s)"), options)
}

func readGrokFile() (map[string]string, error) {
	path, named := os.LookupEnv(grokFileVariable)
	if !named {
		path = tremorGrokFile
	}
	own := map[string]string{}
	data, err := os.ReadFile(path)
	if err != nil && (named || !errors.Is(err, fs.ErrNotExist)) {
		return nil, fmt.Errorf("cannot read the grok patterns: %w", err)
	}
	for i, line := range strings.Split(string(data), "\n") {
		if line = strings.Trim(line, " \t\r"); line == "" || line[0] == '#' {
			continue
		}
		end := strings.IndexAny(line, " \t")
		if end < 0 {
			return nil, fmt.Errorf("%s:%d: want a name, a space and a pattern", path, i+1)
		}
		own[line[:end]] = strings.TrimLeft(line[end:], " \t")
	}
	return own, nil
}

func (g *grok) expand(pattern string) error {
	for {
		before, rest, found := strings.Cut(pattern, "%{")
		if g.source = append(g.source, before...); len(g.source) > maxGrokExpansion {
			return errors.New("the grok pattern is too large once it is written out")
		}
		if !found {
			return nil
		}
		reference, rest, closed := strings.Cut(rest, "}")
		if !closed {
			return fmt.Errorf("`%%{%.20s` has no closing `}`", reference)
		}
		if err := g.refer(reference); err != nil {
			return err
		}
		pattern = rest
	}
}

// refer writes out NAME, NAME:field or NAME:field:type, any of which may end in =DEFINITION.
func (g *grok) refer(reference string) error {
	reference, definition, defined := strings.Cut(reference, "=")
	name, field, _ := strings.Cut(reference, ":")
	if defined {
		g.sets[0][name] = definition
	}
	i := slices.IndexFunc(g.sets, func(set map[string]string) bool { return set[name] != "" })
	switch {
	case i < 0:
		return fmt.Errorf("there is no grok pattern `%s`; %s", name, spell.Hint(name, g.names()))
	case slices.Contains(g.open, name):
		return fmt.Errorf("the grok pattern `%s` is defined by itself", name)
	case field == "":
		g.source = append(g.source, "(?:"...)
	default:
		g.source = append(g.source, "(?<"+field+">"...)
	}
	g.open = append(g.open, name)
	err := g.expand(g.sets[i][name])
	g.source, g.open = append(g.source, ')'), g.open[:len(g.open)-1]
	return err
}

func (g *grok) names() (names []string) {
	for _, set := range g.sets {
		names = slices.AppendSeq(names, maps.Keys(set))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
