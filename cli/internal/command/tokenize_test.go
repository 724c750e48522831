package command

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/hub/hubtest"
	"github.com/tenon/tenon/text/texttest"
)

func TestTokenize(t *testing.T) {
	amongTextModels(t)
	for line, want := range map[string]string{
		"tokenize embedder Cats": `2:"[CLS]" 4:"cat" 5:"##s" 3:"[SEP]"`,
		"tokenize embedder/tokenizer.json two.txt --special-tokens=false": `4:"cat"|4:"cat" 5:"##s" 6:"sit"`,
		"tokenize embedder two.jsonl --special-tokens=false --keep id --format csv": "id,index,token_id,token,type_id,start,end|" +
			"7,0,4,cat,0,0,3|<b>,1,4,cat,0,0,3|<b>,1,5,##s,0,3,4|<b>,1,6,sit,0,5,8",
		"tokenize embedder mixed.jsonl --format json": `{"ids":[2,7,3],"type_ids":[0,0,0],"offsets":[[0,0],[0,3],[0,0]],"text":"[CLS] dog [SEP]"}|` +
			`{"ids":[2,4,3,7,3],"type_ids":[0,0,0,1,1],"offsets":[[0,0],[0,3],[0,0],[0,3],[0,0]],"text":"[CLS] cat [SEP] dog [SEP]"}`,
	} {
		expect(t, line, strings.ReplaceAll(want, "|", "\n")+"\n")
	}
}

func TestMistakesWithTokenize(t *testing.T) {
	amongTextModels(t)
	save(t, "odd.json", `{"normalizer": {"type": "Shout"}}`)
	save(t, "strict.json", `{"model": {"vocab": {"cat": 0}, "unk_token": "?"}}`)
	for line, want := range map[string]string{
		"tokenize . cat":               "tokenizer.json",
		"tokenize odd.json cat":        `odd.json: normalizer: "Shout": unknown type`,
		"tokenize strict.json two.txt": `two.txt, line 2: the vocabulary has neither a token for "Cats sit"`,

		"tokenize strict.json cat -o strict.json":          "would replace",
		"tokenize embedder cat -o embedder/tokenizer.json": "would replace",
	} {
		refuse(t, line, want)
	}
}

func TestTokenizeNeedsOnlyTheTokenizerFromTheHub(t *testing.T) {
	server := hubtest.Start(t)
	server.Publish("acme/pets", "main", hubtest.Files(texttest.Embedder().Without("onnx/model.onnx")))
	expect(t, "tokenize hf:acme/pets dog --special-tokens=false", "7:\"dog\"\n")
}
