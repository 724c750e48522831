package tokenizer_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/text/tokenizer"
)

func openStored(t *testing.T, folder string) *tokenizer.Tokenizer {
	t.Helper()
	if _, err := os.Stat(folder); err != nil {
		t.Skipf("the cache has no %s", folder)
	}
	tok, err := tokenizer.Open(folder)
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

// The answers are those of Hugging Face's tokenizers 0.23.1.
func TestPublishedTokenizers(t *testing.T) {
	for _, c := range []struct {
		name          string
		ids           []int64
		offsets, text string
	}{
		{"bert",
			[]int64{101, 7592, 1010, 2088, 1005, 1055, 1984, 1746, 100, 102, 2009, 1005, 1055, 16798, 2549, 102},
			"0:0 0:6 6:7 9:15 15:16 16:17 18:21 22:25 25:29 0:0 0:2 2:3 3:4 5:8 8:9 0:0",
			"[CLS] hello, world ' s ﬁ 中 [UNK] [SEP] it ' s 2024 [SEP]"},
		{"minilm",
			[]int64{101, 7592, 1010, 2088, 1005, 1055, 1984, 1746, 100, 102, 2009, 1005, 1055, 16798, 2549, 102},
			"0:0 0:6 6:7 9:15 15:16 16:17 18:21 22:25 25:29 0:0 0:2 2:3 3:4 5:8 8:9 0:0",
			"[CLS] hello, world ' s ﬁ 中 [UNK] [SEP] it ' s 2024 [SEP]"},
		{"gpt2",
			[]int64{39, 2634, 18798, 11, 220, 266, 30570, 335, 338, 27332, 105, 223, 220, 40792, 8582, 25081, 198, 1026, 338, 48609},
			"0:1 1:3 3:6 6:7 7:8 8:10 10:13 13:15 15:17 17:21 18:21 18:21 21:22 22:25 25:29 25:29 29:30 0:2 2:4 4:9",
			"Héllo,  wörld's ﬁ 中🙂\nIt's 2024"},
		{"roberta",
			[]int64{0, 725, 1140, 9905, 6, 1437, 885, 17920, 4779, 18, 33549, 11582, 10172, 1437, 47643, 6569, 48985, 50118, 2, 2, 243, 18, 15294, 2},
			"0:0 0:1 1:3 3:6 6:7 8:8 9:10 10:13 13:15 15:17 18:21 18:21 18:21 22:22 22:25 25:29 25:29 29:30 0:0 0:0 0:2 2:4 5:9 0:0",
			"<s>Héllo,  wörld's ﬁ 中🙂\n</s></s>It's 2024</s>"},
		{"clip",
			[]int64{49406, 71, 3459, 19293, 267, 86, 31762, 730, 568, 171, 105, 479, 19759, 511, 14860, 49407, 49407, 585, 568, 273, 271, 273, 275, 49407},
			"0:0 0:1 1:3 3:6 6:7 9:10 10:13 13:15 15:17 18:21 18:21 18:21 22:25 22:25 25:29 0:0 0:0 0:2 2:4 5:6 6:7 7:8 8:9 0:0",
			"<|startoftext|>héllo</w>,</w>wörld</w>'s</w>ﬁ</w>中</w>🙂</w><|endoftext|><|endoftext|>it</w>'s</w>2</w>0</w>2</w>4</w><|endoftext|>"},
		{"t5",
			[]int64{454, 154, 195, 32, 6, 3, 210, 4446, 40, 26, 31, 7, 361, 3, 2, 1, 94, 31, 7, 460, 2266, 1},
			"0:1 1:3 3:5 5:6 6:7 9:10 9:10 10:13 13:14 14:15 15:16 16:17 18:21 22:25 22:29 0:0 0:2 2:3 3:4 5:7 7:9 0:0",
			"Héllo, wörld's fi <unk></s> It's 2024</s>"},
	} {
		t.Run(c.name, func(t *testing.T) {
			tok := openStored(t, filepath.Join(cases.Cache(), "tokenizers", c.name))
			e := encode(t, tok, tokenizer.Options{}, "Héllo,  wörld's ﬁ 中🙂\n", "It's 2024")
			got := []any{e.IDs, offsetsOf(e), tok.Decode(e.IDs, tokenizer.KeepSpecialTokens)}
			if diff := cmp.Diff([]any{c.ids, c.offsets, c.text}, got); diff != "" {
				t.Error(diff)
			}
			for _, text := range awkwardTexts {
				checkInvariants(t, tok, text, tokenizer.Options{})
			}
		})
	}
}

type storedAnswer struct {
	IDs     []int64  `json:"ids"`
	TypeIDs []int64  `json:"type_ids"`
	Offsets [][2]int `json:"offsets"`
	Text    string   `json:"text"`
}

// textOrPair is a line of input.jsonl.
type textOrPair []string

func (p *textOrPair) UnmarshalJSON(line []byte) error {
	if line[0] == '"' {
		line = []byte("[" + string(line) + "]")
	}
	return json.Unmarshal(line, (*[]string)(p))
}

func readLines[T any](t *testing.T, path string) (values []T) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var value T
		if err := json.Unmarshal(line, &value); err != nil {
			t.Fatal(err)
		}
		values = append(values, value)
	}
	return values
}

func TestStoredCases(t *testing.T) {
	folders, _ := filepath.Glob(filepath.Join(cases.Cache(), "text", "tokenize_*"))
	if len(folders) == 0 || testing.Short() {
		t.Skipf("needs the cases text/tokenize_* in %s, and seconds to load them", cases.Cache())
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			tok := openStored(t, filepath.Join(folder, "model"))
			answers := readLines[storedAnswer](t, filepath.Join(folder, "expected.jsonl"))
			for i, texts := range readLines[textOrPair](t, filepath.Join(folder, "input.jsonl")) {
				e := encode(t, tok, tokenizer.Options{}, texts...)
				got := storedAnswer{e.IDs, e.TypeIDs, [][2]int{}, tok.Decode(e.IDs, tokenizer.KeepSpecialTokens)}
				for _, span := range e.Offsets {
					got.Offsets = append(got.Offsets, [2]int{span.Start, span.End})
				}
				if !reflect.DeepEqual(answers[i], got) {
					t.Fatalf("line %d, %q: %s", i+1, texts, cmp.Diff(answers[i], got))
				}
			}
		})
	}
}
