package tokenizer_test

import (
	"reflect"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/tenon/tenon/text/tokenizer"
)

// families are small tokenizers built as the published ones are.
var families = map[string]string{
	"BERT": tinyBERT,
	"RoBERTa": fileOf(letters, `"post_processor": `+roberta, `"decoder": {"type": "ByteLevel"}`,
		`"added_tokens": [{"content": "<mask>", "lstrip": true, "special": true}]`,
		`"normalizer": {"type": "NFC"}`, `"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": true}`),
	"Llama": `{
		"normalizer": {"type": "Sequence", "normalizers": [
			{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
		"model": {"type": "BPE", "unk_token": "?", "fuse_unk": true, "byte_fallback": true,
			"vocab": {"?": 0, "<0xC3>": 1, "<0xA9>": 2, "▁": 3, "a": 4, "aa": 5, "▁▁": 6}, "merges": ["a a", "▁ ▁"]},
		"decoder": {"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
			{"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]}}`,
	"T5": `{
		"normalizer": {"type": "NFKC"},
		"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"},
		"model": {"type": "Unigram", "unk_id": 0, "vocab": [["?", 0], ["▁", -2.5], ["a", -3], ["aa", -4]]},
		"decoder": {"type": "Metaspace", "replacement": "▁"}}`,
	"own patterns": fileOf(letters, `"post_processor": `+reversed, `"decoder": {"type": "BPEDecoder", "suffix": "c"}`,
		`"added_tokens": [{"content": "ab", "normalized": true, "single_word": true, "rstrip": true}]`,
		`"normalizer": {"type": "Replace", "pattern": {"Regex": "\\s+$|\\Ab*"}, "content": "c"}`,
		`"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "\\s+(?!\\S)"}, "behavior": "MergedWithNext", "invert": false}`),
}

var awkwardTexts = []string{
	"", " ", "\x00", "a\xFF\xE4\xB8", "\xED\xA0\x80\xF4\x90", "\u0301\u0323a", "ab  <mask> [SEP]é", "\r\n\r\n", "👨\u200D👩🇫🇷", "ﷺİ한", "Ġ▁##",
}

// checkInvariants checks what holds for any tokenizer on any text that it accepts.
func checkInvariants(t *testing.T, tok *tokenizer.Tokenizer, text string, o tokenizer.Options) {
	t.Helper()
	e, err := tok.Encode(text, o)
	if err != nil {
		return
	}
	for _, span := range e.Offsets {
		if span.Start < 0 || span.Start > span.End || span.End > len(text) {
			t.Fatalf("%q has a token at %v", text, span)
		}
		if utf8.ValidString(text) && !utf8.ValidString(text[span.Start:span.End]) {
			t.Fatalf("the token at %v splits a character of %q", span, text)
		}
	}
	stream := tok.NewStream(tokenizer.KeepSpecialTokens)
	for range 2 { // Flush starts afresh
		var pieces []string
		for _, id := range e.IDs {
			pieces = append(pieces, stream.Next(id))
		}
		pieces = append(pieces, stream.Flush())
		whole := tok.Decode(e.IDs, tokenizer.KeepSpecialTokens)
		if strings.Join(pieces, "") != whole || !utf8.ValidString(strings.Join(pieces, " ")) {
			t.Fatalf("%v streams as %q, and decodes as %q", e.IDs, pieces, whole)
		}
	}
}

func FuzzEncode(f *testing.F) {
	var tokenizers []*tokenizer.Tokenizer
	for _, file := range families {
		tokenizers = append(tokenizers, parse(f, file))
	}
	for i, text := range awkwardTexts {
		f.Add(text, uint8(i%2*4), i%3 == 0)
	}
	f.Fuzz(func(t *testing.T, text string, maxLength uint8, left bool) {
		o := tokenizer.Options{MaxLength: int(maxLength), TruncateLeft: left}
		for _, tok := range tokenizers {
			encode(t, tok, tokenizer.Options{}, text)
			checkInvariants(t, tok, text, o)
			if e, _ := tok.EncodePair(text, text[len(text)/2:], o); maxLength > 0 && len(e.IDs) > o.MaxLength {
				t.Errorf("got %d tokens, want at most %d", len(e.IDs), o.MaxLength)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, file := range families {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		tok, err := tokenizer.Parse(file)
		if err != nil {
			return
		}
		for _, text := range awkwardTexts {
			checkInvariants(t, tok, text, tokenizer.Options{})
		}
	})
}

// Quadratic time on these would outlast the test's timeout.
func TestOneWordOfAMegabyte(t *testing.T) {
	const n = 1 << 20
	for _, c := range []struct {
		family, text string
		tokens       int
	}{
		{"BERT", strings.Repeat("a", n), 3},
		{"BERT", "cafe" + strings.Repeat("\u0301\u0316", n/4), 3},
		{"RoBERTa", strings.Repeat(" ", n) + "<mask>", 3},
		{"Llama", strings.Repeat("a", n), 1 + n/2},
		{"T5", strings.Repeat("a", n), 1 + n/2},
		{"T5", strings.Repeat("\xFF", n), 2},
		{"own patterns", strings.Repeat(" ", n) + "a", n + 2},
	} {
		tok := parse(t, families[c.family])
		if got := len(encode(t, tok, tokenizer.Options{}, c.text).IDs); got != c.tokens {
			t.Errorf("%s on %.9q: got %d tokens, want %d", c.family, c.text, got, c.tokens)
		}
	}
}

func TestGoroutinesShareATokenizer(t *testing.T) {
	var group sync.WaitGroup
	for name, file := range families {
		alone, shared := parse(t, file), parse(t, file)
		for _, text := range awkwardTexts {
			want := encode(t, alone, tokenizer.Options{}, text, "aaa a")
			group.Go(func() {
				for range 50 {
					if got, err := shared.EncodePair(text, "aaa a", tokenizer.Options{}); err != nil || !reflect.DeepEqual(got, want) {
						t.Errorf("%s on %q: got %v and the error %v, want %v", name, text, got, err, want)
						return
					}
				}
			})
		}
	}
	group.Wait()
}
