package pretokenizer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
)

// The answers are those of Hugging Face's tokenizers 0.23.1.
func TestPreTokenizers(t *testing.T) {
	var w Words // shared, as it is between calls
	for _, c := range []struct {
		name, config, in string
		want             []string
		spans            string
	}{
		{"BERT isolates punctuation and ASCII symbols",
			`{"type": "BertPreTokenizer"}`,
			"it's $5…€5", []string{"it", "'", "s", "$", "5", "…", "€5"}, "0:2 2:3 3:4 5:6 6:7 7:10 10:14"},
		{"Whitespace parts word characters from others",
			`{"type": "Whitespace"}`,
			"a_1 é?!b", []string{"a_1", "é", "?!", "b"}, "0:3 4:6 6:8 8:9"},
		{"WhitespaceSplit",
			`{"type": "WhitespaceSplit"}`,
			" a,b\u3000c", []string{"a,b", "c"}, "1:4 7:8"},
		{"CharDelimiterSplit",
			`{"type": "CharDelimiterSplit", "delimiter": "é"}`,
			"aééb", []string{"a", "b"}, "0:1 5:6"},
		{"Punctuation isolates by default",
			`{"type": "Punctuation"}`,
			"a?! b", []string{"a", "?", "!", " b"}, "0:1 1:2 2:3 3:5"},
		{"Punctuation takes a behavior",
			`{"type": "Punctuation", "behavior": "Contiguous"}`,
			"a?! b", []string{"a", "?!", " b"}, "0:1 1:3 3:5"},
		{"digits together",
			`{"type": "Digits", "individual_digits": false}`,
			"a12½b", []string{"a", "12½", "b"}, "0:1 1:5 5:6"},
		{"digits apart",
			`{"type": "Digits", "individual_digits": true}`,
			"a12b", []string{"a", "1", "2", "b"}, "0:1 1:2 2:3 3:4"},
		{"Removed",
			`{"type": "Split", "pattern": {"String": "-"}, "behavior": "Removed", "invert": false}`,
			"-a--b-", []string{"a", "b"}, "1:2 4:5"},
		{"Isolated",
			`{"type": "Split", "pattern": {"String": "-"}, "behavior": "Isolated", "invert": false}`,
			"-a--b-", []string{"-", "a", "-", "-", "b", "-"}, "0:1 1:2 2:3 3:4 4:5 5:6"},
		{"MergedWithPrevious",
			`{"type": "Split", "pattern": {"String": "-"}, "behavior": "MergedWithPrevious", "invert": false}`,
			"-a--b-", []string{"-", "a-", "-", "b-"}, "0:1 1:3 3:4 4:6"},
		{"MergedWithNext",
			`{"type": "Split", "pattern": {"String": "-"}, "behavior": "MergedWithNext", "invert": false}`,
			"-a--b-", []string{"-a", "-", "-b", "-"}, "0:2 2:3 3:5 5:6"},
		{"Contiguous",
			`{"type": "Split", "pattern": {"String": "-"}, "behavior": "Contiguous", "invert": false}`,
			"-a--b-", []string{"-", "a", "--", "b", "-"}, "0:1 1:2 2:4 4:5 5:6"},
		{"inverted, the matches are the words",
			`{"type": "Split", "pattern": {"Regex": "[ab]"}, "behavior": "Removed", "invert": true}`,
			"ab-a", []string{"a", "b", "a"}, "0:1 1:2 3:4"},
		{"an empty match cuts",
			`{"type": "Split", "pattern": {"Regex": "(?=b)"}, "behavior": "Isolated", "invert": false}`,
			"abab", []string{"a", "ba", "b"}, "0:1 1:3 3:4"},
		{"ByteLevel splits as GPT-2 does",
			`{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false}`,
			"I'm  né\n", []string{"I", "'m", "Ġ", "ĠnÃ©", "Ċ"}, "0:1 1:3 3:4 4:8 8:9"},
		{"ByteLevel adds a space",
			`{"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": false, "use_regex": false}`,
			"a b", []string{"ĠaĠb"}, "0:3"},
		{"Metaspace",
			`{"type": "Metaspace", "replacement": "▁"}`,
			"a  b", []string{"▁a", "▁", "▁b"}, "0:1 1:2 2:4"},
		{"Metaspace adds no second space",
			`{"type": "Metaspace", "replacement": "▁", "split": false}`,
			" a b", []string{"▁a▁b"}, "0:4"},
		{"Metaspace that never prepends",
			`{"type": "Metaspace", "replacement": "▁", "prepend_scheme": "never"}`,
			"a b", []string{"a", "▁b"}, "0:1 1:3"},
		{"Metaspace that prepends to the first word",
			`{"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}]}`,
			"a b", []string{"▁a", "b"}, "0:1 2:3"},
		{"two rewrites in a row",
			`{"type": "Sequence", "pretokenizers": [{"type": "Metaspace", "replacement": "▁"}, {"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": false, "use_regex": false}]}`,
			"a b", []string{"Ġâĸģa", "Ġâĸģb"}, "0:1 1:3"},
		{"FixedLength counts characters",
			`{"type": "FixedLength", "length": 2}`,
			"aéiou", []string{"aé", "io", "u"}, "0:3 3:5 5:6"},
		{"UnicodeScripts keeps Japanese together",
			`{"type": "UnicodeScripts"}`,
			" ab 中のカーяб!", []string{"ab ", "中のカー", "яб", "!"}, "1:4 4:16 16:20 20:21"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p, err := Parse([]byte(c.config))
			if err != nil {
				t.Fatal(err)
			}
			var text aligned.Text
			text.Set(c.in)
			p.Split(&w, text)
			var words, spans []string
			for _, r := range w.Ranges {
				source := w.Text.Source(r.Start, r.End)
				words = append(words, string(w.Text.Bytes[r.Start:r.End]))
				spans = append(spans, fmt.Sprintf("%d:%d", source.Start, source.End))
			}
			if !slices.Equal(words, c.want) || strings.Join(spans, " ") != c.spans {
				t.Errorf("got %q from %v, want %q from [%s]", words, spans, c.want, c.spans)
			}
		})
	}
}
