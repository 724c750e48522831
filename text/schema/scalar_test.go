package schema_test

import (
	"testing"

	"github.com/tenon/tenon/text/schema"
)

func TestAStringHasOnlyWholeCharacters(t *testing.T) {
	s, err := schema.Parse([]byte(`{"type": "string"}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name, text   string
		alive, valid bool
	}{
		{"characters of each size", "\"a\u0080\u0800\uFFFD\U00010000\U0010FFFF\"", true, true},
		{"escapes around the surrogates", `"\uD7FF\ue000\u0d80é"`, true, true},
		{"an unfinished character", "\"\xf0\x90\x80", true, false},
		{"a quote inside a character", "\"\xe2\x82\"", false, false},
		{"a quote inside an escape", `"\u123"`, false, false},
		{"a continuation alone", "\"\x80", false, false},
		{"a long form of two bytes", "\"\xc1", false, false},
		{"a long form of three bytes", "\"\xe0\x9f", false, false},
		{"a long form of four bytes", "\"\xf0\x8f", false, false},
		{"a surrogate", "\"\xed\xa0", false, false},
		{"an escaped surrogate", `"é\uDC`, false, false},
		{"beyond the last character", "\"\xf4\x90", false, false},
		{"a byte that starts nothing", "\"\xf5", false, false},
	} {
		if got := s.Start().After([]byte(c.text)); got.Alive() != c.alive || got.Valid() != c.valid {
			t.Errorf("%s: alive is %v and valid %v, want %v and %v", c.name, got.Alive(), got.Valid(), c.alive, c.valid)
		}
	}
}
