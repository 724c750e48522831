package tokenizer_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/text/tokenizer"
)

// letters has a token for each of a few characters, and no pre-tokenizer of its own.
const letters = `"model": {"type": "BPE", "merges": [["Ġ", "a"]], "unk_token": "?",
	"vocab": {"?": 0, "[": 1, "]": 2, "a": 3, "b": 4, "c": 5, " ": 6, "Ġ": 7, "Ġa": 8}}`

const (
	bySpaces = `"pre_tokenizer": {"type": "WhitespaceSplit"}`
	brackets = `"post_processor": {"type": "BertProcessing", "cls": ["[", 1], "sep": ["]", 2]}`
)

func fileOf(fields ...string) string { return "{" + strings.Join(fields, ", ") + "}" }

func parse(t testing.TB, file string) *tokenizer.Tokenizer {
	t.Helper()
	tok, err := tokenizer.Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

func tryEncode(tok *tokenizer.Tokenizer, o tokenizer.Options, texts ...string) (tokenizer.Encoding, error) {
	if len(texts) == 2 {
		return tok.EncodePair(texts[0], texts[1], o)
	}
	return tok.Encode(texts[0], o)
}

func encode(t *testing.T, tok *tokenizer.Tokenizer, o tokenizer.Options, texts ...string) tokenizer.Encoding {
	t.Helper()
	e, err := tryEncode(tok, o, texts...)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func tokensOf(tok *tokenizer.Tokenizer, e tokenizer.Encoding) string {
	tokens := make([]string, len(e.IDs))
	for i, id := range e.IDs {
		tokens[i], _ = tok.Token(id)
	}
	return strings.Join(tokens, "|")
}

func offsetsOf(e tokenizer.Encoding) string {
	spans := make([]string, len(e.Offsets))
	for i, span := range e.Offsets {
		spans[i] = fmt.Sprintf("%d:%d", span.Start, span.End)
	}
	return strings.Join(spans, " ")
}

func TestOpenTakesAFileOrItsFolder(t *testing.T) {
	folder := t.TempDir()
	if _, err := tokenizer.Open(folder); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty folder: got %v", err)
	}
	file := filepath.Join(folder, "tokenizer.json")
	if err := os.WriteFile(file, []byte(fileOf(letters)), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{folder, file} {
		if tok, err := tokenizer.Open(path); err != nil || tok.VocabSize() != 9 {
			t.Errorf("%s: got %v, %v", path, tok, err)
		}
	}
}

func TestWhatIsNotUnderstoodIsAnErrorAtLoad(t *testing.T) {
	template := func(single string) string {
		return `"post_processor": {"type": "TemplateProcessing", "special_tokens": {}, "pair": [], "single": [` + single + `]}`
	}
	for field, want := range map[string]string{
		`"version": "2.0"`:                 `the version is "2.0"`,
		`"added_tokens": 7`:                `not a tokenizer.json`,
		`"normalizer": {"type": "Shout"}`:  `normalizer: "Shout": unknown type`,
		`"normalizer": {}`:                 `normalizer: field "type" is missing`,
		`"normalizer": "NFC"`:              `got "NFC", want an object`,
		`"normalizer": {"type": "Strip"}`:  `"Strip": field "strip_left" is missing`,
		`"decoder": {"type": "Shout"}`:     `decoder: "Shout": unknown type`,
		`"post_processor": {"type": "X"}`:  `post_processor: "X": unknown type`,
		`"truncation": {"strategy": "No"}`: `truncation: the strategy is "No"`,

		`"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/wAAAA=="}`:         `gives its trie 252 bytes`,
		`"normalizer": {"type": "Replace", "pattern": {"Regex": "("}, "content": ""}`:       `pattern "(": a parenthesis is not closed`,
		`"normalizer": {"type": "Replace", "pattern": {"Glob": "*"}, "content": ""}`:        `neither a String nor a Regex`,
		`"pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "X"}]}`:           `pre_tokenizer: "X": unknown type`,
		`"pre_tokenizer": {"type": "Punctuation", "behavior": "Kept"}`:                      `got "Kept", want one of`,
		`"pre_tokenizer": {"type": "FixedLength", "length": 0}`:                             `the length is 0`,
		`"pre_tokenizer": {"type": "Metaspace", "replacement": ""}`:                         `want one character`,
		`"pre_tokenizer": {"type": "Metaspace", "replacement": "_", "prepend_scheme": "x"}`: `prepend_scheme is "x"`,
		`"post_processor": {"type": "BertProcessing", "cls": ["["], "sep": ["]", 2]}`:       `field "cls" is not a token and its id`,
		`"decoder": {"type": "Strip", "content": " ", "start": -1, "stop": 0}`:              `field "start" is -1`,

		template(`{"Sequence": {"id": "B"}}`):     `a single text uses sequence B`,
		template(`{"SpecialToken": {"id": "x"}}`): `uses "x", which special_tokens lacks`,
	} {
		if _, err := tokenizer.Parse([]byte(fileOf(letters, field))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", field, err, want)
		}
	}
	for model, want := range map[string]string{
		`null`:                                        `model: the file has none`,
		`{"type": "Neural"}`:                          `model: "Neural": unknown type`,
		`{"type": "BPE", "vocab": {}}`:                `field "merges" is missing`,
		`{"vocab": {"a": 0}, "merges": ["a a"]}`:      `the vocabulary lacks "aa"`,
		`{"vocab": {"a": 0}, "merges": [["a"]]}`:      `want two tokens`,
		`{"vocab": {}, "merges": [], "dropout": 2}`:   `dropout is 2`,
		`{"vocab": {"a": -1}, "unk_token": "a"}`:      `token "a" has id -1`,
		`{"vocab": [["a", -1]], "unk_id": 1}`:         `unk_id is 1, but the vocabulary has 1 tokens`,
		`{"vocab": [["a", "high"]], "unk_id": 0}`:     `want a token and its score`,
		`{"type": "WordPiece", "vocab": {"a": 1e99}}`: `field "vocab"`,
	} {
		if _, err := tokenizer.Parse([]byte(fileOf(`"model": ` + model))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", model, err, want)
		}
	}
}

func TestTokensAndIDs(t *testing.T) {
	tok := parse(t, fileOf(`"model": {"vocab": {"a": 0, "far": 2000000000, "b": 2}, "unk_token": "a"}`,
		`"added_tokens": [{"content": "b", "special": true}, {"content": "<new>"}]`))
	for token, id := range map[string]int64{"a": 0, "far": 2000000000, "b": 2, "<new>": 3} {
		gotID, okID := tok.ID(token)
		gotToken, okToken := tok.Token(id)
		if diff := cmp.Diff([]any{id, true, token, true, id == 2}, []any{gotID, okID, gotToken, okToken, tok.IsSpecial(id)}); diff != "" {
			t.Error(diff)
		}
	}
	for _, id := range []int64{-1, 1, 4, 1 << 32} {
		if token, ok := tok.Token(id); ok {
			t.Errorf("id %d is %q, want no token", id, token)
		}
	}
	if id, ok := tok.ID("c"); ok {
		t.Errorf("c has id %d, want none", id)
	}
	ids := []int64{0, 2, 99, -1, 3}
	got := []any{tok.VocabSize(), tok.Decode(ids, tokenizer.KeepSpecialTokens), tok.Decode(ids, tokenizer.SkipSpecialTokens)}
	if diff := cmp.Diff([]any{2000000001, "a b <new>", "a <new>"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestRawBytes(t *testing.T) {
	tok := parse(t, `{"model": {"type": "BPE", "merges": [], "vocab": {"<0xE4>": 0, "Ġä": 1, "a▁": 2, "<0xZZ>": 3}}}`)
	for id, want := range []string{"\xe4", " \xe4", "a▁", "<0xZZ>", ""} {
		if got := string(tok.RawBytes(int64(id))); got != want {
			t.Errorf("token %d has the bytes %q, want %q", id, got, want)
		}
	}
}
