package tokenizer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/text/tokenizer"
)

func TestEveryFieldOfAPair(t *testing.T) {
	tok := parse(t, fileOf(letters, bySpaces, brackets))
	want := tokenizer.Encoding{
		IDs:         []int64{1, 3, 4, 0, 2, 5, 2},
		TypeIDs:     []int64{0, 0, 0, 0, 0, 1, 1},
		Offsets:     []tokenizer.Span{{0, 0}, {0, 1}, {1, 2}, {3, 5}, {0, 0}, {1, 2}, {0, 0}},
		WordIDs:     []int{-1, 0, 0, 1, -1, 0, -1},
		SequenceIDs: []int{-1, 0, 0, 0, -1, 1, -1},
		Special:     []bool{true, false, false, false, true, false, true},
	}
	if diff := cmp.Diff(want, encode(t, tok, tokenizer.Options{}, "ab é", " c")); diff != "" {
		t.Error(diff)
	}
}

func TestAByteThatIsNotUTF8IsOneCharacter(t *testing.T) {
	tok := parse(t, fileOf(letters))
	e := encode(t, tok, tokenizer.Options{}, "a\xE4\xB8b")
	if got := tokensOf(tok, e) + " " + offsetsOf(e); got != "a|?|?|b 0:1 1:2 2:3 3:4" {
		t.Errorf("got %s", got)
	}
}

func TestAddedTokens(t *testing.T) {
	for _, c := range []struct {
		name, added, text string
		options           tokenizer.Options
		tokens, offsets   string
	}{
		{name: "the leftmost wins, and then the longest", added: `{"content": "ab"}, {"content": "abc"}, {"content": "bcc"}`,
			text: "abccab", tokens: "abc|c|ab", offsets: "0:3 3:4 4:6"},
		{name: "a raw token is not normalized", added: `{"content": "AB"}`,
			text: "ABAb", tokens: "AB|a|b", offsets: "0:2 2:3 3:4"},
		{name: "a normalized token is found in normalized text", added: `{"content": "AB", "normalized": true}`,
			text: "cAb", tokens: "c|ab", offsets: "0:1 1:3"},
		{name: "a single word", added: `{"content": "ab", "single_word": true}`,
			text: "ab abc", tokens: "ab| |a|b|c", offsets: "0:2 2:3 3:4 4:5 5:6"},
		{name: "lstrip", added: `{"content": "<>", "lstrip": true}`,
			text: "a  <> ", tokens: "a|<>| ", offsets: "0:1 1:5 5:6"},
		{name: "two tokens do not take the same space", added: `{"content": "<>", "lstrip": true, "rstrip": true}`,
			text: "<>  <>", tokens: "<>|<>", offsets: "0:4 4:6"},
		{name: "special tokens can be read as text", added: `{"content": "ab", "special": true}, {"content": "cc"}`,
			options: tokenizer.Options{SplitSpecialTokens: true},
			text:    "abcc", tokens: "a|b|cc", offsets: "0:1 1:2 2:4"},
	} {
		tok := parse(t, fileOf(letters, `"normalizer": {"type": "Lowercase"}`, `"added_tokens": [`+c.added+`]`))
		e := encode(t, tok, c.options, c.text)
		if diff := cmp.Diff([]string{c.tokens, c.offsets}, []string{tokensOf(tok, e), offsetsOf(e)}); diff != "" {
			t.Errorf("%s: %s", c.name, diff)
		}
	}
}

const (
	roberta  = `{"type": "RobertaProcessing", "cls": ["[", 1], "sep": ["]", 2], "trim_offsets": true, "add_prefix_space": true}`
	trimming = `{"type": "ByteLevel", "trim_offsets": true, "add_prefix_space": false}`
	reversed = `{"type": "TemplateProcessing", "special_tokens": {"both": {"ids": [1, 2]}},
		"single": [{"Sequence": {"id": "A", "type_id": 0}}],
		"pair": [{"Sequence": {"id": "B", "type_id": 2}}, {"SpecialToken": {"id": "both", "type_id": 3}}, {"Sequence": {"id": "A", "type_id": 4}}]}`
)

func TestPostProcessors(t *testing.T) {
	for _, c := range []struct {
		name, processor        string
		bare                   bool
		tokens, types, offsets string
	}{
		{"none", `null`, false, "Ġa|Ġa|b", "[0 0 1]", "0:2 2:4 0:1"},
		{"RoBERTa spares the first space", roberta, false, "[|Ġa|Ġa|]|]|b|]", "[0 0 0 0 0 0 0]", "0:0 0:2 3:4 0:0 0:0 0:1 0:0"},
		{"RoBERTa without special tokens", roberta, true, "Ġa|Ġa|b", "[0 0 0]", "0:2 3:4 0:1"},
		{"ByteLevel only trims", trimming, false, "Ġa|Ġa|b", "[0 0 1]", "1:2 3:4 0:1"},
		{"a template", reversed, false, "b|[|]|Ġa|Ġa", "[2 3 3 4 4]", "0:1 0:0 0:0 0:2 2:4"},
		{"a template without special tokens", reversed, true, "b|Ġa|Ġa", "[2 4 4]", "0:1 0:2 2:4"},
		{"a sequence", `{"type": "Sequence", "processors": [` + trimming + "," + reversed + "]}", false, "b|[|]|Ġa|Ġa", "[2 3 3 4 4]", "0:1 0:0 0:0 1:2 3:4"},
	} {
		tok := parse(t, fileOf(letters, `"pre_tokenizer": `+trimming, `"post_processor": `+c.processor))
		e := encode(t, tok, tokenizer.Options{NoSpecialTokens: c.bare}, " a a", "b")
		if diff := cmp.Diff([]string{c.tokens, c.types, c.offsets}, []string{tokensOf(tok, e), fmt.Sprint(e.TypeIDs), offsetsOf(e)}); diff != "" {
			t.Errorf("%s: %s", c.name, diff)
		}
	}
}

func TestTruncation(t *testing.T) {
	type options = tokenizer.Options
	tok := parse(t, fileOf(letters, bySpaces, brackets))
	for _, c := range []struct {
		name    string
		options options
		texts   string // a pair has a comma
		want    string // the tokens and how many were dropped, or a part of the error
	}{
		{"an exact fit", options{MaxLength: 5}, "abc", "[abc] 0"},
		{"special tokens count", options{MaxLength: 4}, "abc", "[ab] 1"},
		{"unless they are left out", options{MaxLength: 2, NoSpecialTokens: true}, "abc", "ab 1"},
		{"from the left", options{MaxLength: 4, TruncateLeft: true}, "abc", "[bc] 1"},
		{"room for special tokens alone", options{MaxLength: 2}, "abc", "[] 3"},
		{"the longer text loses first", options{MaxLength: 7}, "aaaaa,b", "[aaa]b] 2"},
		{"the longer text gets an odd place", options{MaxLength: 6}, "aaaaa,bbbb", "[aa]b] 6"},
		{"of equals, the second does", options{MaxLength: 6}, "aaaa,bbbb", "[a]bb] 5"},
		{"words past the maximum make no text longer", options{MaxLength: 6}, "aaaaaa a,bbbbbb", "[a]bb] 10"},
		{"only the first", options{MaxLength: 7, Strategy: tokenizer.OnlyFirst}, "aa,bbb", "[a]bbb] 1"},
		{"only the second", options{MaxLength: 7, Strategy: tokenizer.OnlySecond}, "aaa,bb", "[aaa]b] 1"},
		{"the one text is too short", options{MaxLength: 6, Strategy: tokenizer.OnlyFirst}, "aa,bbb", "2 tokens must go"},
		{"there is no second", options{MaxLength: 3, Strategy: tokenizer.OnlySecond}, "aa", "no second text"},
		{"no room", options{MaxLength: 1}, "a", "the special tokens alone are 2"},
		{"no such strategy", options{MaxLength: 3, Strategy: 7}, "aa", "no truncation strategy 7"},
	} {
		e, err := tryEncode(tok, c.options, strings.Split(c.texts, ",")...)
		got := fmt.Sprint(strings.ReplaceAll(tokensOf(tok, e), "|", ""), " ", e.Dropped)
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %s and the error %v, want %s", c.name, got, err, c.want)
		}
	}
}

func TestTheFilesTruncationAppliesOnlyOnRequest(t *testing.T) {
	tok := parse(t, fileOf(letters, `"truncation": {"max_length": 2, "strategy": "OnlyFirst", "direction": "Left", "stride": 0}`))
	got := []string{tokensOf(tok, encode(t, tok, tokenizer.Options{}, "abc")), tokensOf(tok, encode(t, tok, tok.FileOptions(), "abc"))}
	if diff := cmp.Diff([]string{"a|b|c", "b|c"}, got); diff != "" {
		t.Error(diff)
	}
}
