package stdlib

import "strings"

func contentTypesModule() Module {
	return Module{Doc: "Values of the Content-Type header.", Constants: texts(
		"CSS", "text/css", "GIF", "image/gif", "HTML", "text/html", "JPG", "image/jpeg", "JS", "application/javascript",
		"JSON", "application/json", "PNG", "image/png", "TEXT", "text/plain", "XML", "application/xml")}
}

// selfNamed declares each word as a constant, whose name is the word in capitals.
func selfNamed(words string) (constants []Constant) {
	for word := range strings.FieldsSeq(words) {
		constants = append(constants, texts(strings.ToUpper(strings.ReplaceAll(word, "-", "_")), word)...)
	}
	return constants
}

func headersModule() Module {
	return Module{Doc: "Names of headers.", Constants: selfNamed(`Accept Authorization Cache-Control Content-Disposition
		Content-Length Content-Type Date ETag Expires Host If-Modified-Since If-None-Match Last-Modified Location
		User-Agent X-Forwarded-For X-Forwarded-Host X-Forwarded-Proto`)}
}

func methodsModule() Module {
	return Module{Doc: "Request methods.", Constants: selfNamed("CONNECT DELETE GET HEAD OPTIONS PATCH POST PUT TRACE")}
}

func httpStatusModule() Module {
	code := func(name string, n int) Constant { return Constant{Name: name, Value: integer(n)} }
	return Module{Doc: "Status codes.", Constants: []Constant{
		code("OK", 200), code("CREATED", 201), code("NO_CONTENT", 204),
		code("BAD_REQUEST", 400), code("UNAUTHORIZED", 401), code("FORBIDDEN", 403), code("NOT_FOUND", 404),
		code("INTERNAL_SERVER_ERROR", 500), code("BAD_GATEWAY", 502), code("SERVICE_UNAVAILABLE", 503), code("GATEWAY_TIMEOUT", 504),
	}}
}
