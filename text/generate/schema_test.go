package generate_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/text/generate"
	"github.com/tenon/tenon/text/schema"
	"github.com/tenon/tenon/text/texttest"
)

func TestWhatASchemaAdmits(t *testing.T) {
	// The texts are parted by |. A dead one is the start of nothing valid.
	for _, test := range []struct{ schema, valid, unfinished, dead string }{
		{`{"type": ["boolean", "null"]}`, `true| null`, `fal`, `1|true |  true`},
		{`{"type": "integer", "minimum": -5, "exclusiveMaximum": 120}`, `-5|0|119`, `-`, `-6|120|01|-0|1.`},
		{`{"type": "integer", "minimum": 250, "maximum": 305}`, `250|305`, `2|30`, `1|24|31|-`},
		{`{"type": "number"}`, `-0.5|12`, `1.`, `.5|00|1e|1234567890123456`},
		{`{"type": "number", "exclusiveMinimum": 0.07, "maximum": 1}`, `0.071|1|1.00`, `0|0.07`, `0.06|0.070000|1.1|10|-`},
		{`{"type": "string", "minLength": 1, "maxLength": 2}`, `"é🙂"|"\n\u00E9"`, `"a|"\uD7`, `""|"abc|"\x|"\ud8|"` + "\n|\"\xc0|\"\xed\xa0|\"\xc3\""},
		{`{"enum": [1, 12, "<é>", {"a": [1.0]}]}`, `1|12|"<é>"|{"a":[1.0]}`, `"<`, `13|2`},
		{`{"type": "string", "enum": ["a", 1]}`, `"a"`, `"`, `1`},
		{`{"items": {"const": 1}, "minItems": 1, "maxItems": 2}`, `[1]|[1, 1]`, `[1,`, `[]|[1,]|[1,1,|[,`},
		{`{"properties": {"z": {}, "b": {"type": "null"}, "a": {}}, "required": ["b"]}`,
			`{"b":null}|{"z": [{}], "b": null,"a":1}`, `{"z":1`, `{}|{"a|{"z":1}|{"b":null,"a":1,|{"b":null,}`},
		{`{"type": "object", "additionalProperties": {"type": "integer"}}`, `{}|{"x":1,"":2}`, `{"x"`, `{"x":"|{1|{"x":1,}`},
		{`{"$defs": {"t": {"anyOf": [{"const": 0}, {"items": {"$ref": "#/$defs/t"}}]}}, "$ref": "#/$defs/t"}`, `0|[[],[0,[0]]]`, `[[0]`, `[1|[]]`},
	} {
		s, err := schema.Parse([]byte(test.schema))
		if err != nil {
			t.Fatal(test.schema, err)
		}
		for want, texts := range map[[2]bool]string{{true, true}: test.valid, {true, false}: test.unfinished, {false, false}: test.dead} {
			for text := range strings.SplitSeq(texts, "|") {
				state := s.Start().After([]byte(text))
				if got := [2]bool{state.Alive(), state.Valid()}; got != want {
					t.Errorf("%s: %q is alive and valid: %v, want %v", test.schema, text, got, want)
				}
			}
		}
	}
}

func TestSchemasThatAreRefused(t *testing.T) {
	for source, want := range map[string]string{
		`{"properties": {"a": {"pattern": "x"}}}`:           `property "a": the keyword "pattern"`,
		`{"enum": ["a"], "minLength": 2}`:                   `"minLength" is not supported here`,
		`{"type": "integer", "minimum": 2, "maximum": 1.5}`: "no value lies within",
		`{"$ref": "#"}`:          "no alternative but itself",
		`{"$ref": "other.json"}`: "starts with #/",
		`{"type": "date"}`:       `the type is "date"`,
		`false`:                  "want an object",

		"{\n\"type\": \"null\",\n}": "line 3: invalid character '}'",
		"":                          "line 1: unexpected end",
		`{"minimum": "1"}`:          `minimum is "1", want a number`,
		`{"required": true}`:        "required is true, want an array",
		`{"type": null}`:            `the type is null, want a name such as "null"`,
	} {
		if _, err := schema.Parse([]byte(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
	if _, err := schema.For[struct{ When time.Time }](); err == nil || !strings.Contains(err.Error(), "field When") {
		t.Errorf("got %v, want an error about the field", err)
	}
}

func TestDecodingAStruct(t *testing.T) {
	type pet struct {
		Kind   string `json:"kind" enum:"cat,dog"`
		Legs   uint8
		Friend *pet `json:"f,omitempty"`
	}
	g := open(t, texttest.Generator())
	kinds := map[string]int{}
	for seed := range uint64(50) {
		got, err := generate.Decode[pet](t.Context(), g, ids("a"), settings{Temperature: 5, Seed: &seed})
		if err != nil {
			t.Fatal(err)
		}
		kinds[got.Kind]++
	}
	if len(kinds) != 2 || kinds["cat"]+kinds["dog"] != 50 {
		t.Errorf("got the kinds %v, want cats and dogs", kinds)
	}
	if _, err := generate.Decode[pet](t.Context(), g, ids("a"), settings{MaxTokens: 5}); !errors.Is(err, generate.ErrCutShort) {
		t.Errorf("got %v, want ErrCutShort", err)
	}
	likesToEnd := settings{LogitBias: map[int64]float64{0: 20, '7': 10}}
	if got, err := generate.Decode[int](t.Context(), g, ids("a"), likesToEnd); got != 7 || err != nil {
		t.Errorf("got %v, %v, want the end token to wait for the digit 7", got, err)
	}
}
