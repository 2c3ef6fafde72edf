package frame

import (
	"strings"

	"temblor/codec/json"
)

// cutEscaped finds the parts of a full line that is laid out as Docker does it, and leaves them
// escaped. It takes only strings that would be written again just as they are.
func cutEscaped(line string) (time, message string, stream containerStream, ok bool) {
	const start, lineFeed, middle, afterStream = `{"log":"`, `\n`, `","stream":"`, `","time":"`
	if len(line) < len(start) || line[:len(start)] != start {
		return "", "", stdout, false
	}
	rest := line[len(start):]
	n := json.EscapedLength(rest)
	message, complete := strings.CutSuffix(rest[:n], lineFeed)
	const name = len(middle) + len("stdout")
	if rest = rest[n:]; !complete || len(rest) < name+len(afterStream) || rest[:len(middle)] != middle || rest[name:name+len(afterStream)] != afterStream {
		return "", "", stdout, false
	}
	stream, known := streamNamed(rest[len(middle):name])
	time, closed := strings.CutSuffix(rest[name+len(afterStream):], `"}`)
	return time, message, stream, known && closed && json.IsPlainASCII(time) && !strings.HasSuffix(message, `\`) && !strings.HasSuffix(message, `\r`)
}
