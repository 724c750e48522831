package model

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func parse(t *testing.T, config string) *Model {
	t.Helper()
	var c Config
	if err := json.Unmarshal([]byte(config), &c); err != nil {
		t.Fatal(err)
	}
	m, err := New(&c)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func tokenize(t *testing.T, m *Model, word string) (spelled []string, shown string) {
	t.Helper()
	tokens, err := m.Tokenize(nil, []byte(word), new(Scratch))
	if err != nil {
		t.Fatal(err)
	}
	for _, token := range tokens {
		spelling, _ := m.Token(token.ID)
		spelled = append(spelled, spelling)
		shown += fmt.Sprintf(" %s[%d:%d]", spelling, token.Start, token.End)
	}
	return spelled, strings.TrimSpace(shown)
}

// The answers are those of Hugging Face's tokenizers 0.23.1.
func TestModels(t *testing.T) {
	for _, c := range []struct{ name, config, word, want string }{
		{"WordPiece takes the longest first",
			`{"type": "WordPiece", "vocab": {"?": 0, "a": 1, "ab": 2, "##b": 3, "##c": 4, "##bc": 5}, "unk_token": "?", "continuing_subword_prefix": "##", "max_input_chars_per_word": 9}`,
			"abcbc", "ab[0:2] ##c[2:3] ##bc[3:5]"},
		{"WordPiece gives up the whole word",
			`{"type": "WordPiece", "vocab": {"?": 0, "a": 1, "ab": 2, "##b": 3, "##c": 4, "##bc": 5}, "unk_token": "?", "continuing_subword_prefix": "##", "max_input_chars_per_word": 9}`,
			"abx", "?[0:3]"},
		{"WordPiece gives up a long word",
			`{"type": "WordPiece", "vocab": {"?": 0, "a": 1, "ab": 2, "##b": 3, "##c": 4, "##bc": 5}, "unk_token": "?", "continuing_subword_prefix": "##", "max_input_chars_per_word": 2}`,
			"abc", "?[0:3]"},
		{"WordPiece without a type",
			`{"vocab": {"?": 0, "a": 1, "ab": 2, "##b": 3, "##c": 4, "##bc": 5}, "unk_token": "?", "continuing_subword_prefix": "##", "max_input_chars_per_word": 9}`,
			"ac", "a[0:1] ##c[1:2]"},
		{"WordLevel",
			`{"type": "WordLevel", "vocab": {"?": 0, "ab": 1}, "unk_token": "?"}`,
			"ab", "ab[0:2]"},
		{"WordLevel without a type, on an unknown word",
			`{"vocab": {"?": 0, "ab": 1}, "unk_token": "?"}`,
			"a", "?[0:1]"},
		{"BPE merges by rank",
			`{"type": "BPE", "vocab": {"a": 0, "b": 1, "c": 2, "ab": 3, "bc": 4}, "merges": [["b", "c"], ["a", "b"]]}`,
			"abcab", "a[0:1] bc[1:3] ab[3:5]"},
		{"BPE merges equals from the left",
			`{"type": "BPE", "vocab": {"a": 0, "aa": 1}, "merges": [["a", "a"]]}`,
			"aaaaa", "aa[0:2] aa[2:4] a[4:5]"},
		{"BPE merges what it merged, by an earlier rank too",
			`{"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, "abb": 3}, "merges": [["ab", "b"], ["a", "b"]]}`,
			"abbab", "abb[0:3] ab[3:5]"},
		{"BPE without a type, with merges as lines",
			`{"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["#version: 0.2", "a b"]}`,
			"ab", "ab[0:2]"},
		{"BPE with a prefix and a suffix",
			`{"type": "BPE", "vocab": {"a": 0, "##b": 1, "##b</w>": 2, "ab": 3}, "merges": [["a", "##b"]], "continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}`,
			"abb", "ab[0:2] ##b</w>[2:3]"},
		{"BPE ignores merges for a whole token",
			`{"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [], "ignore_merges": true}`,
			"ab", "ab[0:2]"},
		{"BPE with full dropout merges nothing",
			`{"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]], "dropout": 1.0}`,
			"ab", "a[0:1] b[1:2]"},
		{"BPE has an unknown token for each character",
			`{"type": "BPE", "vocab": {"?": 0, "a": 1}, "merges": [], "unk_token": "?"}`,
			"xéa", "?[0:1] ?[1:3] a[3:4]"},
		{"BPE fuses unknown characters",
			`{"type": "BPE", "vocab": {"?": 0, "a": 1}, "merges": [], "unk_token": "?", "fuse_unk": true}`,
			"xéa", "?[0:3] a[3:4]"},
		{"BPE without an unknown token drops a character",
			`{"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]}`,
			"axb", "ab[0:2]"},
		{"BPE falls back to bytes if it has them all",
			`{"type": "BPE", "vocab": {"?": 0, "<0xC3>": 1, "<0xA9>": 2}, "merges": [], "unk_token": "?", "byte_fallback": true}`,
			"éè", "<0xC3>[0:1] <0xA9>[1:2] ?[2:4]"},
		{"BPE merges across a space mark where it may",
			`{"type": "BPE", "vocab": {"▁": 0, "a": 1, "b": 2, "a▁": 3, "▁b": 4}, "merges": [["a", "▁"], ["▁", "b"]]}`,
			"a▁b▁b▁", "a▁[0:4] b[4:5] ▁b[5:9] ▁[9:12]"},
		{"BPE merges across a space mark after a dropped character",
			`{"type": "BPE", "vocab": {"▁": 0, "a": 1, "a▁": 2}, "merges": [["a", "▁"]]}`,
			"ax▁", "a▁[0:4]"},
		{"Unigram takes the best sum, not the longest",
			`{"type": "Unigram", "unk_id": 0, "vocab": [["?", 0], ["a", -1], ["b", -1], ["c", -5], ["ab", -1], ["bc", -1]]}`,
			"abc", "a[0:1] bc[1:3]"},
		{"Unigram fuses unknown characters",
			`{"unk_id": 0, "vocab": [["?", 0], ["a", -1]]}`,
			"xéa", "?[0:3] a[3:4]"},
		{"Unigram falls back to bytes",
			`{"type": "Unigram", "unk_id": 0, "vocab": [["?", 0], ["a", -1], ["<0xC3>", -1], ["<0xA9>", -1]], "byte_fallback": true}`,
			"éa", "<0xC3>[0:2] <0xA9>[0:2] a[2:3]"},
		{"Unigram breaks a tie by the last bit of a score",
			`{"type": "Unigram", "unk_id": 0, "vocab": [["?", 0.0], [".", -11.533265113830566], ["..", -11.273862838745117]]}`,
			".......", "..[0:2] ..[2:4] ..[4:6] .[6:7]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := parse(t, c.config)
			for range 2 { // the second may come from the cache
				if _, got := tokenize(t, m, c.word); got != c.want {
					t.Errorf("got %s, want %s", got, c.want)
				}
			}
		})
	}
}

func TestAMissingUnknownTokenFailsOnlyTheWordThatNeedsIt(t *testing.T) {
	for _, config := range []string{
		`{"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "?"}`,
		`{"type": "WordPiece", "vocab": {"a": 0}, "unk_token": "?", "continuing_subword_prefix": "##", "max_input_chars_per_word": 9}`,
		`{"type": "BPE", "vocab": {"a": 0}, "merges": [], "unk_token": "?"}`,
		`{"type": "Unigram", "vocab": [["a", -1]]}`,
	} {
		m := parse(t, config)
		if _, got := tokenize(t, m, "a"); got != "a[0:1]" {
			t.Errorf("%s: got %s", config, got)
		}
		if _, err := m.Tokenize(nil, []byte("x"), new(Scratch)); err == nil || !strings.Contains(err.Error(), `token for "x"`) {
			t.Errorf("%s: got the error %v", config, err)
		}
	}
}

// plainBPE is the definition: apply the first merge that fits, at its first place, until none fits.
func plainBPE(merges [][2]string, word string) []string {
	symbols := strings.Split(word, "")
	for rank := 0; rank < len(merges); rank++ {
		for i := range len(symbols) - 1 {
			if [2]string(symbols[i:]) == merges[rank] {
				symbols = slices.Replace(symbols, i, i+2, symbols[i]+symbols[i+1])
				rank = -1
				break
			}
		}
	}
	return symbols
}

func TestTheQueueCutsAndCacheKeepToTheDefinitionOfBPE(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		tokens := []string{"a", "b", "c", spaceMark}
		var merges [][2]string
		for len(merges) < 12 {
			m := [2]string{tokens[random.IntN(len(tokens))], tokens[random.IntN(len(tokens))]}
			if !slices.Contains(tokens, m[0]+m[1]) {
				tokens = append(tokens, m[0]+m[1])
				merges = append(merges, m)
			}
		}
		random.Shuffle(len(merges), func(i, j int) { merges[i], merges[j] = merges[j], merges[i] })
		vocabulary := map[string]int{}
		for id, token := range tokens {
			vocabulary[token] = id
		}
		config, _ := json.Marshal(map[string]any{"vocab": vocabulary, "merges": merges})
		m := parse(t, string(config))
		for range 20 {
			var word string
			for range 1 + random.IntN(12) {
				word += tokens[random.IntN(len(tokens))]
			}
			got, _ := tokenize(t, m, word)
			if want := plainBPE(merges, word); !slices.Equal(got, want) {
				t.Fatalf("%s on %s: got %v, want %v", config, word, got, want)
			}
		}
	}
}
