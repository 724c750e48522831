package decoder

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// decode returns the text for each token, and then that of the flush.
func decode(t *testing.T, config string, tokens []string) (pieces []string) {
	t.Helper()
	d, err := Parse([]byte(config))
	if err != nil {
		t.Fatal(err)
	}
	s := d.NewStream()
	for _, token := range tokens {
		pieces = append(pieces, string(s.Push(nil, token)))
	}
	return append(pieces, string(s.Flush(nil)))
}

// The answers are those of Hugging Face's tokenizers 0.23.1.
func TestDecoders(t *testing.T) {
	for _, c := range []struct {
		name, config string
		tokens       []string
		want         string
	}{
		{"WordPiece",
			`{"type": "WordPiece", "prefix": "##", "cleanup": false}`,
			[]string{"##a", "b", "##c", "."}, "##a bc ."},
		{"WordPiece cleans up",
			`{"type": "WordPiece", "prefix": "##", "cleanup": true}`,
			[]string{"a", "n't", ".", "do not"}, "an't. don't"},
		{"BPE ends words",
			`{"type": "BPEDecoder", "suffix": "</w>"}`,
			[]string{"a", "b</w>", "c</w>"}, "ab c"},
		{"CTC",
			`{"type": "CTC", "pad_token": "_", "word_delimiter_token": "|", "cleanup": true}`,
			[]string{"a", "a", "_", "a", "|", "b"}, "aa b"},
		{"ByteLevel joins a character from tokens",
			`{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false}`,
			[]string{"a", "Ġä¸", "Ń"}, "a 中"},
		{"ByteLevel has one replacement for an unfinished character",
			`{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false}`,
			[]string{"ä¸", "a", "ÿÿ", "ä¸"}, "\uFFFDa\uFFFD\uFFFD\uFFFD"},
		{"ByteLevel keeps a token outside its alphabet",
			`{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false}`,
			[]string{"é中", "Ġ"}, "é中 "},
		{"ByteFallback",
			`{"type": "ByteFallback"}`,
			[]string{"<0xC3>", "<0xA9>", "a", "<0xZZ>", "<0x41>"}, "éa<0xZZ>A"},
		{"ByteFallback spoils a row for one bad byte",
			`{"type": "ByteFallback"}`,
			[]string{"<0x41>", "<0xC3>", "a"}, "\uFFFD\uFFFDa"},
		{"Metaspace",
			`{"type": "Metaspace", "replacement": "▁"}`,
			[]string{"▁a▁", "▁b"}, "a b"},
		{"Metaspace that never prepends",
			`{"type": "Metaspace", "replacement": "▁", "prepend_scheme": "never"}`,
			[]string{"▁a", "▁b"}, " a b"},
		{"Strip works on each token",
			`{"type": "Strip", "content": "_", "start": 1, "stop": 2}`,
			[]string{"__a___", "_b"}, "_a_b"},
		{"Replace works on each token",
			`{"type": "Replace", "pattern": {"String": "ab"}, "content": "x"}`,
			[]string{"aba", "b"}, "xab"},
		{"Strip after Fuse works on the text",
			`{"type": "Sequence", "decoders": [{"type": "Fuse"}, {"type": "Strip", "content": "_", "start": 2, "stop": 2}]}`,
			[]string{"_", "__a_", "b__", "_"}, "_a_b_"},
		{"Replace after Fuse spans tokens",
			`{"type": "Sequence", "decoders": [{"type": "Fuse"}, {"type": "Replace", "pattern": {"String": "ab"}, "content": "x"}]}`,
			[]string{"aba", "b", "aa"}, "xxaa"},
		{"a regular expression after Fuse spans tokens",
			`{"type": "Sequence", "decoders": [{"type": "Fuse"}, {"type": "Replace", "pattern": {"Regex": "a+"}, "content": "x"}]}`,
			[]string{"ba", "ab"}, "bxb"},
		{"Llama",
			`{"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]}`,
			[]string{"▁", "▁a", "<0xC3>", "<0xA9>"}, " aé"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := strings.Join(decode(t, c.config, c.tokens), ""); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTextComesAsSoonAsItIsFinal(t *testing.T) {
	for _, c := range []struct {
		name, config string
		tokens, want []string
	}{
		{"without a decoder", `null`, []string{"a", "b"}, []string{"a", " b", ""}},
		{"a character when it is whole", `{"type": "ByteLevel"}`, []string{"aä", "¸", "Ńä"}, []string{"a", "", "中", "\uFFFD"}},
		{"a row of bytes when it ends", `{"type": "ByteFallback"}`, []string{"<0xC3>", "<0xA9>", "a"}, []string{"", "", "éa", ""}},
		{"Fuse holds nothing back",
			`{"type": "Sequence", "decoders": [{"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]}`,
			[]string{" a", " b "}, []string{"a", " b ", ""}},
		{"what could start a match waits",
			`{"type": "Sequence", "decoders": [{"type": "Fuse"}, {"type": "Replace", "pattern": {"String": "ab"}, "content": "x"}]}`,
			[]string{"ca", "b", "a"}, []string{"c", "x", "", "a"}},
	} {
		if diff := cmp.Diff(c.want, decode(t, c.config, c.tokens)); diff != "" {
			t.Errorf("%s: %s", c.name, diff)
		}
	}
}
