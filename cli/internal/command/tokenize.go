package command

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/cli/internal/records"
	"github.com/tenon/tenon/hub"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/text/tokenizer"
)

type tokenizeFlags struct {
	textsFlags
	specialTokens bool
}

func tokenizeCommand() *cobra.Command {
	var flags tokenizeFlags
	cmd := &cobra.Command{
		Use:   "tokenize MODEL [INPUT...]",
		Short: "Split texts into a model's tokens",
		Long: "Split texts or pairs into tokens, as the model's tokenizer.json says; MODEL may\n" +
			"also be that file. Nothing is padded or truncated. Offsets count bytes of UTF-8.\n\n" + textsHelp,
		Example: `  tenon tokenize hf:openai-community/gpt2 "A cat sits."
  tenon tokenize all-MiniLM-L6-v2 passages.txt --output tokens.jsonl`,
		Args: needs("model"),
		RunE: flags.run,
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&flags.specialTokens, "special-tokens", true, "add the model's special tokens, such as [CLS] and [SEP]")
	return cmd
}

func (f *tokenizeFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.settle(cmd, args[1:]); err != nil {
		return err
	}
	path, err := folderOf(cmd, args[0], hub.Files("tokenizer.json"))
	if err != nil {
		return err
	}
	if err := sourcesOf(cmd, nil, path).spare("output", f.out.path); err != nil {
		return err
	}
	t, err := tokenizer.Open(path)
	if err != nil {
		return err
	}
	process := oneByOne(func(_ context.Context, input textInput) (records.Record, error) {
		e, err := f.encode(t, input.Parts)
		return tokenized{e, t, input.index}, err
	})
	columns := []string{"index", "token_id", "token", "type_id", "start", "end"}
	return f.stream(cmd, path, textJob{columns: columns, parts: textOrPair, process: process})
}

func (f *tokenizeFlags) encode(t *tokenizer.Tokenizer, parts []string) (tokenizer.Encoding, error) {
	options := tokenizer.Options{NoSpecialTokens: !f.specialTokens}
	if len(parts) == 2 {
		return t.EncodePair(parts[0], parts[1], options)
	}
	return t.Encode(parts[0], options)
}

type tokenized struct {
	tokenizer.Encoding
	tokenizer *tokenizer.Tokenizer
	index     int
}

func (t tokenized) spellings() []string {
	tokens := make([]string, len(t.IDs))
	for i, id := range t.IDs {
		tokens[i], _ = t.tokenizer.Token(id) // a template may name an id that the vocabulary lacks
	}
	return tokens
}

func (t tokenized) Fields() records.Object {
	offsets := lists.Map(t.Offsets, func(span tokenizer.Span) [2]int { return [2]int{span.Start, span.End} })
	return records.Object{
		{Name: "ids", Value: t.IDs},
		{Name: "type_ids", Value: t.TypeIDs},
		{Name: "offsets", Value: offsets},
		{Name: "text", Value: t.tokenizer.Decode(t.IDs, tokenizer.KeepSpecialTokens)},
	}
}

func (t tokenized) Rows() (rows [][]string) {
	for i, token := range t.spellings() {
		id, typeID := strconv.FormatInt(t.IDs[i], 10), strconv.FormatInt(t.TypeIDs[i], 10)
		rows = append(rows, []string{strconv.Itoa(t.index), id, token, typeID, strconv.Itoa(t.Offsets[i].Start), strconv.Itoa(t.Offsets[i].End)})
	}
	return rows
}

func (t tokenized) String() string {
	shown := t.spellings()
	for i, token := range shown {
		shown[i] = fmt.Sprintf("%d:%s", t.IDs[i], strconv.QuoteToGraphic(token))
	}
	return strings.Join(shown, " ")
}
