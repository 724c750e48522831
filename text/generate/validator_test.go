package generate_test

import (
	"flag"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tenon/tenon/text/generate"
	"github.com/tenon/tenon/text/schema"
	"github.com/tenon/tenon/text/texttest"
)

var answers = flag.Int("answers", 4, "how many answers GPT-2's vocabulary gives under each schema")

var tenSchemas = []string{
	`{"type": "integer", "minimum": -17, "exclusiveMaximum": 1205}`,
	`{"type": "number", "exclusiveMinimum": 0.07, "maximum": 3.5}`,
	`{"type": "string", "minLength": 2, "maxLength": 6}`,
	`{"enum": [1, 12, "cat", "cattle \"x\"", null, {"a": [1.5]}]}`,
	`{"type": "array", "items": {"type": ["boolean", "null"]}, "minItems": 2, "maxItems": 4}`,
	`{"type": "object", "properties": {"name": {"type": "string", "maxLength": 5}, "age": {"type": "integer", "minimum": 0, "maximum": 120},
		"pet": {"enum": ["cat", "dog"]}}, "required": ["age"], "additionalProperties": false}`,
	`{"type": "object", "additionalProperties": {"type": "integer", "minimum": 1, "maximum": 9}}`,
	`{"anyOf": [{"type": "integer", "maximum": -3}, {"type": "string", "maxLength": 3},
		{"type": "object", "properties": {"ok": {"const": true}}, "required": ["ok"]}]}`,
	`{"$defs": {"tree": {"anyOf": [{"const": 0}, {"type": "array", "items": {"$ref": "#/$defs/tree"}, "maxItems": 2}]}}, "$ref": "#/$defs/tree"}`,
	`{"type": "array", "minItems": 1, "maxItems": 2, "items": {"type": "object", "required": ["x", "tags"], "properties": {
		"x": {"type": "number", "minimum": -1, "maximum": 1}, "tags": {"type": "array", "items": {"type": "string", "maxLength": 2}, "maxItems": 2}}}}`,
}

func TestSampledAnswersPassAnOutsideValidator(t *testing.T) {
	t.Run("characters", func(t *testing.T) {
		validateAnswers(t, open(t, texttest.Generator()), 1000, map[int64]float64{'"': 12, '}': 5, '\\': 8})
	})
	// These tokens span several parts of a value, and split characters.
	t.Run("GPT-2", func(t *testing.T) {
		const quote = 1
		validateAnswers(t, openStored(t, "generate_gpt2"), *answers, map[int64]float64{quote: 40})
	})
}

// validateAnswers samples almost evenly among the tokens that are allowed. The bias lets strings end.
func validateAnswers(t *testing.T, g *generate.Generator, count int, bias map[int64]float64) {
	t.Helper()
	for _, source := range tenSchemas {
		own, err := schema.Parse([]byte(source))
		if err != nil {
			t.Fatal(err)
		}
		outside := outsideValidator(t, source)
		var seeds, cutShort atomic.Uint64
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				for seed := seeds.Add(1); seed <= uint64(count); seed = seeds.Add(1) {
					r := answer(t, g, "a", settings{Schema: own, Temperature: 4, Seed: new(seed), MaxTokens: 64, LogitBias: bias})
					if r.Finish == generate.CutShort {
						cutShort.Add(1)
						continue
					}
					value, err := jsonschema.UnmarshalJSON(strings.NewReader(r.Text))
					if err == nil {
						err = outside.Validate(value)
					}
					if err != nil || !utf8.ValidString(r.Text) {
						t.Errorf("%q under %s: %v", r.Text, source, err)
					}
				}
			})
		}
		callers.Wait()
		t.Logf("%d of %d were cut short under %.50s", cutShort.Load(), count, source)
		if count >= 100 && cutShort.Load() > uint64(count/2) {
			t.Errorf("most answers under %s were cut short, so little was checked", source)
		}
	}
}

func outsideValidator(t *testing.T, source string) *jsonschema.Schema {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(source))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("schema.json", document); err != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile("schema.json")
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}
