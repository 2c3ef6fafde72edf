package elastic

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"temblor/codec"
	"temblor/codec/config"
	"temblor/codec/json"
	"temblor/codec/value"
	"temblor/pipeline/connector"
	"temblor/pipeline/event"
)

type flags byte

const (
	bodiless flags = 1 << iota // a delete
	wrapped                    // an update, whose event goes in `doc`
	ownIndex                   // the event chose its index
	refreshNow
	refreshAwaited
)

// envelope is what a request needs besides the document. Encoded, it is these fields in order; the
// timeout follows a byte with its length.
type envelope struct {
	flags                      flags
	timeout, line, correlation []byte
}

func openEnvelope(encoded []byte) envelope {
	timeout, rest := encoded[2:2+encoded[1]], encoded[2+encoded[1]:]
	end := bytes.IndexByte(rest, '\n') + 1
	return envelope{flags(encoded[0]), timeout, rest[:end], rest[end:]}
}

const longestTimeout = 32

var (
	errMeta     = errors.New("`$elastic` must be a record")
	errDocument = errors.New("a document must be a record")
	errNoIndex  = errors.New("there is neither an `index` setting nor `$elastic._index`")
	errNoID     = errors.New("an update or a delete needs `$elastic._id`")
	errRefresh  = errors.New("`$elastic.refresh` must be true, false or \"wait_for\"")
	errTimeout  = errors.New("`$elastic.timeout` must be a string such as \"30s\"")
)

func checkAction(name string) error {
	switch name {
	case "index", "create", "update", "delete":
		return nil
	}
	return config.OneOf("action", name, "index", "create", "update", "delete")
}

// addresser makes envelopes.
type addresser struct {
	*sink
	own, correlation value.Key
	correlator       codec.Encoder
	// usual is the envelope of an event without `$elastic`, if one can be sent.
	usual []byte
	// members is the inside of the action line in the making.
	members []byte
}

func (s *sink) newAddresser() connector.Addresser {
	a := &addresser{sink: s, own: value.NewKey(kind), correlation: value.NewKey("correlation"), correlator: s.correlations.NewEncoder()}
	if usual, err := a.appendAction(nil, nil); err == nil {
		a.usual = usual
	}
	return a
}

// Address implements connector.Addresser.
func (a *addresser) Address(dst []byte, _ string, _ *event.Context, e *event.Event) (_ []byte, err error) {
	var own, correlation value.Value
	if meta := e.Meta.Record(); meta != nil {
		own, _ = meta.Find(&a.own)
		correlation, _ = meta.Find(&a.correlation)
	}
	start := len(dst)
	switch {
	case own.Record() != nil:
		dst, err = a.appendAction(dst, own.Record().Fields())
	case !own.IsNull():
		err = errMeta
	case a.usual != nil:
		dst = append(dst, a.usual...)
	default:
		dst, err = a.appendAction(dst, nil)
	}
	switch {
	case err != nil:
	case e.Value.Record() == nil && flags(dst[start])&bodiless == 0:
		err = errDocument
	case !correlation.IsNull():
		if dst, err = a.correlator.Encode(dst, correlation); err != nil {
			return dst, fmt.Errorf("`$correlation`: %w", err)
		}
	}
	if err != nil {
		document, _ := json.Append(nil, e.Value, json.Style{}, a.env.Limits)
		err = a.answer(refusal{cause: err, stage: connector.Encoding, document: document, correlation: correlation})
	}
	return dst, err
}

// action is what the fields of `$elastic` say, besides the members that go into the line as they are.
type action struct {
	name, timeout           string
	flags                   flags
	raw, hasID, hasPipeline bool
}

func (a *addresser) appendAction(dst []byte, given []value.Field) ([]byte, error) {
	act := action{name: a.Action}
	a.members = a.members[:0]
	for i := range given {
		if f := &given[i]; !f.Value.IsNull() {
			if err := a.read(&act, f.Key, f.Value); err != nil {
				return dst, err
			}
		}
	}
	if act.flags&ownIndex == 0 {
		if a.Index == "" {
			return dst, errNoIndex
		}
		a.members = json.AppendString(append(a.members, `,"_index":`...), a.Index)
	}
	switch {
	case act.name == "index" || act.name == "create":
		if !act.hasPipeline && a.Pipeline != "" {
			a.members = json.AppendString(append(a.members, `,"pipeline":`...), a.Pipeline)
		}
	case !act.hasID:
		return dst, errNoID
	case act.name == "delete":
		act.flags |= bodiless
	case !act.raw:
		act.flags |= wrapped
	}
	dst = append(append(dst, byte(act.flags), byte(len(act.timeout))), act.timeout...)
	dst = append(append(append(dst, `{"`...), act.name...), `":{`...)
	return append(append(dst, a.members[1:]...), "}}\n"...), nil
}

func (a *addresser) read(act *action, key string, v value.Value) error {
	switch key {
	case "action":
		act.name = cmp.Or(v.Str(), v.Kind().String())
		if err := checkAction(act.name); err != nil {
			return fmt.Errorf("`$elastic.action`: %w", err)
		}
	case "raw_payload":
		act.raw = v.Bool()
	case "timeout":
		if act.timeout = v.Str(); act.timeout == "" || len(act.timeout) > longestTimeout {
			return errTimeout
		}
	case "refresh":
		switch {
		case v.Bool() || v.Str() == "true":
			act.flags |= refreshNow
		case v.Str() == "wait_for":
			act.flags |= refreshAwaited
		case v.Kind() != value.KindBool && v.Str() != "false":
			return errRefresh
		}
	case "_index":
		act.flags |= ownIndex
		return a.addText(key, v)
	case "_id":
		act.hasID = true
		return a.addText(key, v)
	case "pipeline":
		act.hasPipeline = true
		return a.addText(key, v)
	case "_type", "routing", "version_type":
		return a.addText(key, v)
	case "version", "if_seq_no", "if_primary_term", "retry_on_conflict":
		if v.Kind() != value.KindInt {
			return fmt.Errorf("`$elastic.%s` must be an integer, not %s", key, v.Kind())
		}
		a.members = strconv.AppendInt(a.member(key), v.Int(), 10)
	}
	return nil
}

func (a *addresser) member(key string) []byte {
	return append(append(append(a.members, `,"`...), key...), `":`...)
}

// addText adds a member that is a JSON string, whatever the event put in it.
func (a *addresser) addText(key string, v value.Value) error {
	switch v.Kind() {
	case value.KindString:
		a.members = json.AppendString(a.member(key), v.Str())
	case value.KindInt:
		a.members = append(strconv.AppendInt(append(a.member(key), '"'), v.Int(), 10), '"')
	case value.KindUint:
		a.members = append(strconv.AppendUint(append(a.member(key), '"'), v.Uint(), 10), '"')
	default:
		return fmt.Errorf("`$elastic.%s` must be a string or an integer, not %s", key, v.Kind())
	}
	return nil
}
