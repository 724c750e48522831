package tokenizer_test

import (
	"fmt"
	"log"

	"github.com/tenon/tenon/text/tokenizer"
)

const tinyBERT = `{
	"added_tokens": [{"content": "[CLS]", "special": true}, {"content": "[SEP]", "special": true}],
	"normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true},
	"pre_tokenizer": {"type": "BertPreTokenizer"},
	"model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
		"vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "cafe": 3, "##s": 4, "open": 5, "!": 6}},
	"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
	"decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true}
}`

func Example() {
	t, err := tokenizer.Parse([]byte(tinyBERT)) // or tokenizer.Open(folder)
	if err != nil {
		log.Fatal(err)
	}
	e, err := t.Encode("Cafés open!", tokenizer.Options{MaxLength: 256})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(e.IDs, e.Offsets, e.Truncated())
	fmt.Println(t.Decode(e.IDs, tokenizer.SkipSpecialTokens))
	// Output:
	// [1 3 4 5 6 2] [{0 0} {0 5} {5 6} {7 11} {11 12} {0 0}] false
	// cafes open!
}

func ExampleTokenizer_EncodePair() {
	t, err := tokenizer.Parse([]byte(tinyBERT))
	if err != nil {
		log.Fatal(err)
	}
	e, err := t.EncodePair("open", "cafés open!", tokenizer.Options{MaxLength: 6})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(e.IDs, e.TypeIDs, e.Dropped)
	// Output: [1 5 2 3 4 2] [0 0 0 1 1 1] 2
}

func ExampleStream() {
	t, err := tokenizer.Parse([]byte(tinyBERT))
	if err != nil {
		log.Fatal(err)
	}
	stream := t.NewStream(tokenizer.SkipSpecialTokens)
	for _, id := range []int64{3, 4, 5} {
		fmt.Printf("%q ", stream.Next(id))
	}
	fmt.Printf("%q\n", stream.Flush())
	// Output: "cafe" "s" " open" ""
}
