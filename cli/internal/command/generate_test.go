package command

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/text/texttest"
)

func TestGenerate(t *testing.T) {
	amongTextModels(t)
	texttest.Generator().Write(t, "abc")
	save(t, "chats.jsonl", `"v"`+"\n"+`[{"role": "u", "content": "!"}]`)
	save(t, "tools.jsonl", `[{"role": "u", "tool_calls": []}]`)
	save(t, "schema.json", "\ufeff"+`{"enum": ["ab", "ax"]}`)
	save(t, "latin.json", "{\"const\": \"\xe9\"}")
	for line, want := range map[string]string{
		"generate abc a --schema schema.json":    ` "ab"`,
		"generate abc u":                         "vwxyz",
		"generate abc a b --stop e":              "bcd|cd",
		"generate abc hello --chat":              "xyz",
		"generate abc w --system S --format csv": "text,finish_reason,prompt_tokens,completion_tokens|xyz,stop,20,4",
		"generate abc chats.jsonl --max-tokens 1 --format json": `{"text":"w","finish_reason":"length","prompt_ids":[118],"ids":[119]}|` +
			`{"text":"x","finish_reason":"length","prompt_ids":[1,117,58,33,0,1,119],"ids":[120]}`,
	} {
		expect(t, line, strings.ReplaceAll(want, "|", "\n")+"\n")
	}
	for line, want := range map[string]string{
		"generate abc a --top-p 3":           "top-p is 3",
		"generate abc a --max-tokens 0":      "want 1 or more",
		"generate abc tools.jsonl":           `just the strings "role" and "content"`,
		"generate abc a --schema latin.json": "save it as UTF-8",
		"generate embedder a":                "another task",
		"embed embedder chats.jsonl":         "line 2: got a conversation",
	} {
		refuse(t, line, want)
	}
}

func TestAChatGrows(t *testing.T) {
	// The template goes on from the letter that counts the messages, if the first is read rightly.
	template := "{{ 'uvwxy'[messages | length] if messages[0].content == 'hi' else 'a' }}"
	folder := texttest.Generator().With("chat_template.jinja", template).Write(t, t.TempDir())
	for input, want := range map[string]string{
		"hi\n\nagain":                         "wxyz\nyz\n",
		"\ufeffhi\r\nagain\r\n":               "wxyz\nyz\n",
		"hi\ragain\r":                         "wxyz\nyz\n",
		"\xff\xfeh\x00i\x00":                  "wxyz\n",
		`[{"role": "user", "content": "hi"}]`: "standard input: line 1: this may be JSON or a plain text; say --input-format jsonl or --input-format lines",
	} {
		var out strings.Builder
		cmd := generateCommand(nil)
		cmd.SilenceUsage, cmd.SilenceErrors = true, true
		cmd.SetArgs([]string{folder, "--chat"})
		cmd.SetIn(strings.NewReader(input))
		cmd.SetOut(&out)
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			out.WriteString(err.Error())
		}
		if out.String() != want {
			t.Errorf("%q: got %q, want %q", input, &out, want)
		}
	}
}

// The cases hold the answers of transformers.
func TestStoredGenerations(t *testing.T) {
	type generation struct {
		Prompt []int64 `json:"prompt_ids"`
		IDs    []int64
		Text   string
	}
	read := func(lines string) (all []generation) {
		for line := range strings.Lines(lines) {
			var g generation
			if err := json.Unmarshal([]byte(line), &g); err != nil {
				t.Fatal(err)
			}
			g.Text = strings.TrimLeft(g.Text, " ")
			all = append(all, g)
		}
		return all
	}
	for _, name := range []string{"generate_gpt2", "generate_qwen3"} {
		folder := filepath.Join(cases.Cache(), "text", name)
		expected, err := os.ReadFile(filepath.Join(folder, "expected.jsonl"))
		if err != nil {
			t.Skip("the cache lacks the case:", err)
		}
		t.Chdir(folder)
		want := read(string(expected))
		got := read(succeed(t, "generate model input.jsonl --temperature 0 --max-tokens 32 --format json"))
		for i := range min(len(got), len(want)) {
			// An answer with no text was cut where two tokens all but tied, and holds only that far.
			if want[i].Text == "" {
				got[i].Text = ""
				got[i].IDs = got[i].IDs[:min(len(got[i].IDs), len(want[i].IDs))]
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %.2000s", name, diff)
		}
	}
}
