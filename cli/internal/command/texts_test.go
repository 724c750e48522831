package command

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/hub/hubtest"
	"github.com/tenon/tenon/internal/npy"
	"github.com/tenon/tenon/serve"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/texttest"
)

// amongTextModels moves to a folder with a model of each kind, and with files of the texts "cat" and "Cats sit".
func amongTextModels(t *testing.T) {
	t.Chdir(t.TempDir())
	texttest.Embedder().Write(t, "embedder")
	texttest.Embedder().Without("modules.json").Write(t, "bare")
	texttest.Reranker().Write(t, "reranker")
	texttest.Classifier().Write(t, "classifier")
	texttest.Tagger().Write(t, "tagger")
	save(t, "two.txt", "cat\nCats sit\n")
	save(t, "two.csv", "id;body\n=1;cat\nb;Cats sit\n")
	save(t, "two.jsonl", `{"id": 7, "text": "cat"}`+"\n"+`{"id": "<b>", "text": "Cats sit"}`)
	save(t, "pairs.jsonl", `["cat", "dog"]`+"\n"+`["cat", "cat"]`)
	save(t, "mixed.jsonl", `"dog"`+"\n"+`["cat", "dog"]`)
	save(t, "long.txt", "cat\n"+strings.Repeat("dog ", 9))
	save(t, "notes", "dog")
}

func TestTextCommands(t *testing.T) {
	amongTextModels(t)
	for line, want := range map[string]string{
		"embed embedder cat two.txt --dimensions 1":                    `[ 1.0000]  "cat"|[ 1.0000]  "cat"|[ 1.0000]  "Cats sit"`,
		"embed embedder two.csv --columns body --keep id --format csv": "id,embedding_0,embedding_1|'=1,1,0|b,0.6,0.8",
		"embed embedder two.jsonl --keep id --format json":             `{"id":7,"embedding":[1,0],"tokens":3,"truncated":false}|{"id":"<b>","embedding":[0.6,0.8],"tokens":5,"truncated":false}`,
		"embed embedder notes --input-format lines --format csv":       "embedding_0,embedding_1|0,1",
		"embed bare two.txt --text --pooling max --format json":        `{"embedding":[1,1],"tokens":5,"truncated":false}`,
		"embed bare cat --prompt-name query --format json":             `{"embedding":[2,1.25],"tokens":4,"truncated":false}`,
		"embed bare cats --normalize --max-length 3 --format json":     `{"embedding":[1,0],"tokens":3,"truncated":true}`,
		"rerank reranker pairs.jsonl --format json":                    `{"index":0,"score":0.5,"tokens":5,"truncated":false}|{"index":1,"score":0.7310586,"tokens":5,"truncated":false}`,
		"rerank reranker dog sit cat dog --query cat --top 2":          `  0.7311  "cat"|  0.5000  "dog"`,
		"rerank reranker two.csv --columns id,body --format csv":       "index,score|0,0.66075635|1,0.685201",
		"classify classifier mixed.jsonl":                              `canine 0.9820  "dog"|canine 0.7311  "cat" "dog"`,
		"classify classifier a --format json":                          `{"label":"feline","scores":{"feline":0.5,"canine":0.5},"tokens":3,"truncated":false}`,
		"classify classifier a --format csv":                           "label,feline,canine|feline,0.5,0.5",
		"tag tagger dog Cats --format json":                            `{"entities":[],"tokens":3,"truncated":false}|{"entities":[{"label":"PET","text":"Cats","start":0,"end":4,"score":0.78698605}],"tokens":4,"truncated":false}`,
		"tag tagger dog Cats --format csv":                             "index,label,entity,start,end,score|1,PET,Cats,0,4,0.78698605",
		"tag tagger Cats":                                              `"Cats"|  PET 0.7870  "Cats"`,
	} {
		expect(t, line, strings.ReplaceAll(want, "|", "\n")+"\n")
	}
}

func TestMistakesWithTexts(t *testing.T) {
	amongTextModels(t)
	for line, want := range map[string]string{
		"embed embedder absent.txt":                     "if that is the text itself, say --text",
		"embed embedder notes":                          "may be a text or a file",
		"embed embedder two.csv":                        "--header",
		"embed embedder two.csv --keep id":              "say with --columns which holds the text",
		"embed embedder two.txt --keep id":              "read as plain text",
		"embed embedder two.txt --header=true":          "--header is for a table",
		"embed embedder pairs.jsonl":                    "pairs.jsonl, line 1: got 2 texts together",
		"embed embedder long.txt --truncate=false":      "long.txt, line 2: the text is too long: it has 11 tokens, and the model reads 8",
		"embed embedder two.txt -o two.txt":             "would replace two.txt",
		"embed embedder cat -o embedder/config.json":    "would replace",
		"embed embedder cat -o out.xlsx":                "add --format",
		"embed embedder two.jsonl --keep id -o out.npy": "--keep has no place",
		"embed embedder cat --prompt-name poem":         "there is no prompt",
		"embed embedder cat --max-length 999":           "the model takes at most 512",
		"embed embedder cat --variant q4":               "embedder has no model_q4.onnx",
		"embed embedder/onnx/model.onnx cat":            "is a file, want the folder",
		"rerank reranker two.txt":                       "give --query",
		"tag tagger cat --format npy":                   "want one of text, json, csv",
		"classify embedder cat":                         "may be for another task",
	} {
		refuse(t, line, want)
	}
}

func TestNotesOnTexts(t *testing.T) {
	amongTextModels(t)
	save(t, "gap.txt", "cat\n\ndog")
	for line, want := range map[string]string{
		"tag tagger gap.txt":      "1 of 3 texts are blank and have a result all the same, the first at gap.txt, line 2",
		"tag tagger":              "the input has no texts",
		"embed embedder long.txt": "truncated 1 of 2 texts to the model's length, the first at long.txt, line 2",
		"embed bare cat":          "tokens are averaged",
	} {
		if _, errs, code := invoke(t, line, ""); code != 0 || !strings.Contains(errs, want) {
			t.Errorf("tenon %s: got %q (%d), want %q", line, errs, code, want)
		}
	}
}

func TestEmbedWritesAMatrixWholeOrNotAtAll(t *testing.T) {
	amongTextModels(t)
	save(t, "many.txt", strings.Repeat("cat\ndog\n", 500))
	expect(t, "embed embedder many.txt -o out.npy", "")
	refuse(t, "embed embedder many.txt long.txt --truncate=false -o out.npy", "too long")
	file, _ := os.ReadFile("out.npy")
	got, err := npy.Decode(file)
	want := tensor.New(tensor.Float32, 1000, 2)
	values, _ := tensor.Data[float32](want)
	for row := range 1000 {
		values[2*row+row%2] = 1
	}
	if err != nil || !cmp.Equal(got, want) {
		t.Errorf("got %v (%v)", got, err)
	}
}

func TestEachLineIsAnsweredBeforeTheNextIsSent(t *testing.T) {
	amongTextModels(t)
	stdin, ask := io.Pipe()
	answers, stdout := io.Pipe()
	done := make(chan int)
	go func() {
		done <- Execute(t.Context(), []string{"classify", "classifier"}, Streams{stdin, stdout, io.Discard}, nil)
	}()
	lines := bufio.NewScanner(answers)
	for text, want := range map[string]string{"cat": "feline", "dog": "canine"} {
		_, _ = io.WriteString(ask, text+"\n")
		if !lines.Scan() || !strings.HasPrefix(lines.Text(), want) {
			t.Errorf("%s: got %q, want %s", text, lines.Text(), want)
		}
	}
	ask.Close()
	if code := <-done; code != 0 {
		t.Errorf("the exit code is %d", code)
	}
}

func TestOnlyAModelWrittenWithHFIsDownloaded(t *testing.T) {
	amongTextModels(t)
	server := hubtest.Start(t)
	files := texttest.Embedder()
	files = files.With("onnx/model_q4.onnx", string(files["onnx/model.onnx"])).Without("onnx/model.onnx")
	server.Publish("acme/pets", "v2", hubtest.Files(files))
	refuse(t, "embed acme/pets cat", "say hf:acme/pets")
	refuse(t, "serve acme/pets", "say hf:acme/pets")
	refuse(t, "embed hf:acme/pets absent.txt", "absent.txt")
	if got := server.Requests(); got != nil {
		t.Errorf("made the requests %v", got)
	}
	expect(t, "embed hf:acme/pets@v2 --variant q4 dog --format csv", "embedding_0,embedding_1\n0,1\n")
	refuse(t, "embed hf:acme/pets@v2 dog", "its variants are q4")

	cmd := serveCommand(nil)
	cmd.SetContext(t.Context())
	m := modelOf("hf:acme/pets@v2", serve.Model{Text: serve.Text{Variant: "q4"}})
	if err := fetchModel(cmd, &m); err != nil || m.Name != "pets" || !strings.HasPrefix(m.Path, os.Getenv("HF_HOME")) {
		t.Errorf("serve would take %q from %s (%v)", m.Name, m.Path, err)
	}
}

func TestAnExcerptIsCutByCharacters(t *testing.T) {
	most := strings.Repeat("é", 60)
	for text, want := range map[string]string{"": `""`, most: `"` + most + `"`, most + "x": `"` + most + `…"`} {
		if got := excerpt(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
