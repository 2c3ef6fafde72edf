package wire_test

import (
	"encoding/json"
	"regexp"
	"strconv"
	"testing"

	"temblor/codec/internal/codectest"
	"temblor/codec/internal/wire"
)

func TestNumbersAgreeWithStrconv(t *testing.T) {
	decimal, r := regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`), codectest.NewRandom()
	for range 100_000 {
		text := ""
		for range r.IntN(6) {
			text += r.Pick("0", "1", "9", "922337203685477580", "-", "+", ".", "e", "E", "_", "x", "308")
		}
		wantFloat, err := strconv.ParseFloat(text, 64)
		f, ok := wire.Float(text)
		if ok != (err == nil && decimal.MatchString(text)) || ok && f.Float() != wantFloat || f.Digits() != "" && !json.Valid([]byte(text)) {
			t.Fatalf("Float(%q) = %v, %v", text, f.Float(), ok)
		}
		wantInt, err := strconv.ParseInt(text, 10, 64)
		n, ok := wire.Int(text)
		if ok != (err == nil && decimal.MatchString(text)) || ok && n.Int() != wantInt || n.Digits() != "" && !json.Valid([]byte(text)) {
			t.Fatalf("Int(%q) = %v, %v", text, n.Int(), ok)
		}
	}
}
