package config

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"temblor/codec/spell"
	"temblor/codec/value"
)

// Bind reads v into target. Null leaves a struct with its defaults. The error is an *Error.
func Bind[T any](v value.Value, target *T) error {
	return Under(bind(v, reflect.ValueOf(target).Elem()))
}

func bind(v value.Value, target reflect.Value) error {
	if err := read(v, target); err != nil {
		return err
	}
	if validator, ok := reflect.TypeAssert[Validator](target.Addr()); ok {
		return validator.Validate()
	}
	return nil
}

func read(v value.Value, target reflect.Value) error {
	if binder, ok := reflect.TypeAssert[Binder](target.Addr()); ok {
		return binder.Bind(v)
	}
	switch target.Type() {
	case reflect.TypeFor[value.Value]():
		target.Set(reflect.ValueOf(value.Freeze(v)))
		return nil
	case reflect.TypeFor[time.Duration]():
		d, err := readDuration(v)
		target.SetInt(int64(d))
		return err
	}
	switch target.Kind() {
	case reflect.Pointer:
		if v.IsNull() {
			target.SetZero()
			return nil
		}
		target.Set(reflect.New(target.Type().Elem()))
		return bind(v, target.Elem())
	case reflect.Struct:
		return readStruct(v, target)
	case reflect.Slice:
		return readSlice(v, target)
	case reflect.Map:
		return readMap(v, target)
	default:
		return readScalar(v, target)
	}
}

func readScalar(v value.Value, target reflect.Value) error {
	switch {
	case target.Kind() == reflect.String:
		if v.Kind() != value.KindString {
			return Expected("a string", v)
		}
		target.SetString(strings.Clone(v.Str()))
	case target.Kind() == reflect.Bool:
		if v.Kind() != value.KindBool {
			return Expected("true or false", v)
		}
		target.SetBool(v.Bool())
	case target.CanFloat():
		if !v.IsNumber() {
			return Expected("a number", v)
		}
		target.SetFloat(v.Float())
	case !v.IsInteger():
		return Expected("an integer", v)
	case target.CanInt() && v.Kind() == value.KindInt && !target.OverflowInt(v.Int()):
		target.SetInt(v.Int())
	case target.CanUint() && v.Float() >= 0 && !target.OverflowUint(v.Uint()):
		target.SetUint(v.Uint())
	default:
		return &Error{Message: "the number is out of range"}
	}
	return nil
}

// Expected says that v is of the wrong kind. It never shows v, which may be a secret.
func Expected(what string, v value.Value) error {
	return &Error{Message: fmt.Sprintf("expected %s, found %s", what, v.Kind())}
}

func readSlice(v value.Value, target reflect.Value) error {
	if v.Array() == nil {
		return Expected("an array", v)
	}
	items := v.Array().Items()
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		if err := bind(item, target.Index(i)); err != nil {
			return Under(err, strconv.Itoa(i))
		}
	}
	return nil
}

func readMap(v value.Value, target reflect.Value) error {
	if v.Record() == nil {
		return Expected("a record", v)
	}
	target.Set(reflect.MakeMap(target.Type()))
	for _, f := range v.Record().Fields() {
		entry := reflect.New(target.Type().Elem()).Elem()
		if err := bind(f.Value, entry); err != nil {
			return Under(err, f.Key)
		}
		target.SetMapIndex(reflect.ValueOf(strings.Clone(f.Key)), entry)
	}
	return nil
}

func readStruct(v value.Value, target reflect.Value) error {
	if v.Record() == nil && !v.IsNull() {
		return Expected("a record", v)
	}
	settings := settingsOf(target.Type())
	given := make([]bool, len(settings))
	if v.Record() != nil {
		for _, f := range v.Record().Fields() {
			i := slices.IndexFunc(settings, func(s Setting) bool { return slices.Contains(s.Keys, f.Key) })
			if i < 0 {
				return unknownKey(f.Key, settings)
			}
			if err := bind(f.Value, target.FieldByIndex(settings[i].index)); err != nil {
				return Under(err, f.Key)
			}
			given[i] = true
		}
	}
	for i, s := range settings {
		if s.Required && !given[i] {
			return &Error{Message: "the key `" + s.Keys[0] + "` is missing", Hint: s.Doc}
		}
	}
	return nil
}

func unknownKey(key string, settings []Setting) error {
	known := make([]string, len(settings))
	for i, s := range settings {
		known[i] = s.Keys[0]
	}
	hint := spell.Hint(key, known)
	if len(known) == 0 {
		hint = "there is nothing to configure here"
	}
	return &Error{Path: []string{key}, AtKey: true, Message: "unknown key `" + key + "`", Hint: hint}
}

// Setting describes one key of a configuration struct.
type Setting struct {
	// Keys are its name, then its other spellings.
	Keys     []string
	Required bool
	Doc      string
	index    []int
}

func settingsOf(t reflect.Type) []Setting {
	var settings []Setting
	for _, field := range reflect.VisibleFields(t) {
		tag, tagged := field.Tag.Lookup("config")
		if !tagged {
			continue
		}
		keys, required := strings.CutSuffix(tag, ",required")
		settings = append(settings, Setting{strings.Split(keys, "|"), required, field.Tag.Get("doc"), field.Index})
	}
	return settings
}
