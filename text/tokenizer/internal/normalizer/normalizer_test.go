package normalizer

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
)

// newCharsMap lays out rules of a key and its replacement. Each node has a block of 256 units to itself.
func newCharsMap(rules ...[2]string) []byte {
	units := make([]uint32, 512)
	units[0] = 256 << 10
	var pool []byte
	for _, rule := range rules {
		at := uint32(0)
		for _, b := range []byte(rule[0]) {
			at ^= units[at]>>10 ^ uint32(b)
			if units[at] == 0 {
				units[at] = (at^uint32(len(units)))<<10 | uint32(b)
				units = append(units, make([]uint32, 256)...)
			}
		}
		units[at] |= 1 << 8
		units[at^units[at]>>10] = 1<<31 | uint32(len(pool))
		pool = append(pool, rule[1]+"\x00"...)
	}
	data := binary.LittleEndian.AppendUint32(nil, uint32(4*len(units)))
	for _, u := range units {
		data = binary.LittleEndian.AppendUint32(data, u)
	}
	return append(data, pool...)
}

var testCharsMap = newCharsMap([2]string{"\x01", ""}, [2]string{"ﬁ", "fi"}, [2]string{"e\u0301", "é"}, [2]string{"Ａ", "A"}, [2]string{"\r", " "})

func precompiledConfig(charsMap []byte) string {
	config, _ := json.Marshal(map[string]any{"type": "Precompiled", "precompiled_charsmap": charsMap})
	return string(config)
}

// normalize returns the new text and the span of each of its characters.
func normalize(n Normalizer, in string) (out, spans string) {
	var text aligned.Text
	text.Set(in)
	text = n.Apply(text, new(Scratch))
	var list []string
	for i := range string(text.Bytes) {
		list = append(list, fmt.Sprintf("%d:%d", text.Spans[i].Start, text.Spans[i].End))
	}
	return string(text.Bytes), strings.Join(list, " ")
}

// The answers are those of Hugging Face's tokenizers 0.23.1.
func TestNormalizers(t *testing.T) {
	precompiled := precompiledConfig(testCharsMap)
	for _, c := range []struct{ name, config, in, want, spans string }{
		{"BERT drops controls and evens spaces",
			`{"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": false, "lowercase": false}`,
			"a\u0000\u200B\tb\uFFFD\u3000", "a b ", "0:1 5:6 6:7 10:13"},
		{"BERT puts spaces around ideographs",
			`{"type": "BertNormalizer", "clean_text": false, "handle_chinese_chars": true, "lowercase": false}`,
			"a中の", "a 中 の", "0:1 1:4 1:4 1:4 4:7"},
		{"BERT strips accents when it lowers case",
			`{"type": "BertNormalizer", "clean_text": false, "handle_chinese_chars": false, "lowercase": true}`,
			"ÉÅ", "ea", "0:2 2:4"},
		{"BERT keeps accents when told to",
			`{"type": "BertNormalizer", "clean_text": false, "handle_chinese_chars": false, "lowercase": true, "strip_accents": false}`,
			"ÉÅ", "éå", "0:2 2:4"},
		{"NFD orders marks by class",
			`{"type": "NFD"}`,
			"é\u0323x", "e\u0323\u0301x", "0:2 2:4 2:4 4:5"},
		{"NFD splits Hangul",
			`{"type": "NFD"}`,
			"한a", "\u1112\u1161\u11ABa", "0:3 0:3 0:3 3:4"},
		{"NFC composes past a mark of lower class",
			`{"type": "NFC"}`,
			"e\u0316\u0301x", "é\u0316x", "0:1 3:5 5:6"},
		{"NFC does not compose past a mark of the same class",
			`{"type": "NFC"}`,
			"e\u0305\u0301", "e\u0305\u0301", "0:1 1:3 3:5"},
		{"NFC composes Hangul, and replaces a singleton",
			`{"type": "NFC"}`,
			"\u1112\u1161\u11AB\u212B", "한Å", "0:3 9:12"},
		{"NFKC expands a ligature and composes a voiced kana",
			`{"type": "NFKC"}`,
			"ﬁｶﾞ!", "fiガ!", "0:3 0:3 3:6 9:10"},
		{"NFKD leaves a character later than Unicode 9",
			`{"type": "NFKD"}`,
			"½㋿", "1⁄2㋿", "0:2 0:2 0:2 2:5"},
		{"lower case has no final sigma, and two characters for a dotted I",
			`{"type": "Lowercase"}`,
			"İΣ", "i\u0307σ", "0:2 0:2 2:4"},
		{"StripAccents does not decompose",
			`{"type": "StripAccents"}`,
			"e\u0301é", "eé", "0:1 3:5"},
		{"Nmt",
			`{"type": "Nmt"}`,
			"a\u0001\n▁b", "a  b", "0:1 2:3 3:6 6:7"},
		{"ByteLevel",
			`{"type": "ByteLevel"}`,
			" é", "ĠÃ©", "0:1 1:3 1:3"},
		{"Strip on the left",
			`{"type": "Strip", "strip_left": true, "strip_right": false}`,
			" \ta ", "a ", "2:3 3:4"},
		{"Strip on the right",
			`{"type": "Strip", "strip_left": false, "strip_right": true}`,
			" a\u3000", " a", "0:1 1:2"},
		{"a prefix has the first character's span",
			`{"type": "Prepend", "prepend": "▁"}`,
			"éa", "▁éa", "0:2 0:2 2:3"},
		{"no prefix for what has become empty",
			`{"type": "Sequence", "normalizers": [{"type": "Strip", "strip_left": true, "strip_right": true}, {"type": "Prepend", "prepend": "▁"}]}`,
			"  ", "", ""},
		{"a replacement has the last character's span",
			`{"type": "Replace", "pattern": {"String": "ab"}, "content": "xy"}`,
			"abcab", "xycxy", "1:2 1:2 2:3 4:5 4:5"},
		{"an empty string matches around every character",
			`{"type": "Replace", "pattern": {"String": ""}, "content": "-"}`,
			"ab", "-a-b-", "0:0 0:1 0:1 1:2 1:2"},
		{"a regular expression",
			`{"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}`,
			"a   b c", "a b c", "0:1 3:4 4:5 5:6 6:7"},
		{"Precompiled expands, joins and drops",
			precompiled,
			"ﬁe\u0301\u0001Ａx", "fiéAx", "0:3 0:3 3:4 7:10 10:11"},
		{"Precompiled replaces a short cluster by the rule for its start",
			precompiled,
			"Ａ\u0301\r\nx", "A x", "0:3 5:6 7:8"},
		{"Precompiled takes a long cluster by character",
			precompiled,
			"Ａ\u0301\u0301", "A\u0301\u0301", "0:3 3:5 5:7"},
		{"Precompiled lags after dropping the first character",
			precompiled,
			"\u0001ab", "ab", "0:1 1:2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			n, err := Parse([]byte(c.config))
			if err != nil {
				t.Fatal(err)
			}
			if got, spans := normalize(n, c.in); got != c.want || spans != c.spans {
				t.Errorf("got %+q from %s, want %+q from %s", got, spans, c.want, c.spans)
			}
		})
	}
}

func TestALongRowOfMarksGetsNoJoiner(t *testing.T) {
	n, err := Parse([]byte(`{"type": "NFC"}`))
	if err != nil {
		t.Fatal(err)
	}
	got, _ := normalize(n, "e"+strings.Repeat("\u0301\u0316", 40))
	if want := "é" + strings.Repeat("\u0316", 40) + strings.Repeat("\u0301", 39); got != want {
		t.Errorf("got %+q, want %+q", got, want)
	}
}

func FuzzCharsMap(f *testing.F) {
	f.Add(newCharsMap([2]string{"a", "é"}), "ba\u0301")
	f.Add([]byte("\x08\x00\x00\x00\x00\x80\x01\x00\x61\xFD\xFF\xFFé"), "a")
	f.Add([]byte("\xFF\xFF\xFF\xFF"), "")
	f.Fuzz(func(t *testing.T, charsMap []byte, text string) {
		n, err := Parse([]byte(precompiledConfig(charsMap)))
		if err != nil {
			return
		}
		if got, _ := normalize(n, text); !utf8.ValidString(got) {
			t.Errorf("%q became %q, which is not UTF-8", text, got)
		}
	})
}
