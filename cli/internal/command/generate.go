package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/records"
	"github.com/tenon/tenon/cli/internal/texts"
	"github.com/tenon/tenon/hub"
	"github.com/tenon/tenon/text/chat"
	"github.com/tenon/tenon/text/generate"
)

type generateFlags struct {
	textsFlags
	open      openFlags
	sampling  samplingFlags
	variant   string
	chat      bool
	system    string
	variables string

	generator      *generate.Generator
	settings       generate.Settings
	templateValues map[string]any
}

func generateCommand(extensions []tenon.Extension) *cobra.Command {
	var flags generateFlags
	cmd := &cobra.Command{
		Use:   "generate MODEL [INPUT...]",
		Short: "Continue texts, or answer in a chat",
		Long: "Continue each text with a language model. In JSON, a list of objects with \"role\"\n" +
			"and \"content\" is a conversation, and gets the assistant's next turn. With --chat\n" +
			"each text is a user's message; with no input, each line that you type is the next\n" +
			"turn of one chat. What no flag sets is as the folder says.\n\n" + textsHelp,
		Example: `  tenon generate gpt2 "Once upon a time" --max-tokens 50
  tenon generate Qwen3-0.6B --variant q4 --chat
  tenon generate Qwen3-0.6B chats.jsonl --temperature 0 --output answers.jsonl`,
		Args: needs("model"),
		RunE: flags.run,
	}
	flags.register(cmd)
	flags.open.register(cmd, extensions)
	flags.sampling.register(cmd)
	registerVariant(cmd, &flags.variant)
	cmd.Flags().BoolVar(&flags.chat, "chat", false, "take a text for a user's message, and use the model's chat template")
	cmd.Flags().StringVar(&flags.system, "system", "", "the system `MESSAGE` before each text; it implies --chat")
	cmd.Flags().StringVar(&flags.variables, "template-variables", "", "a `JSON` object for the chat template, such as {\"enable_thinking\": false}")
	return cmd
}

func (f *generateFlags) run(cmd *cobra.Command, args []string) (err error) {
	f.chat = f.chat || f.system != ""
	converses := f.chat && len(args) == 1 && f.out.path == "" && f.out.format == "" && !cmd.Flags().Changed("input-format")
	if f.variables != "" && json.Unmarshal([]byte(f.variables), &f.templateValues) != nil {
		return usagef("--template-variables is %.60q, want a JSON object", f.variables)
	}
	if !converses {
		if err := f.settle(cmd, args[1:]); err != nil {
			return err
		}
	}
	if err := sourcesOf(cmd, nil, f.sampling.schemaFile).spare("output", f.out.path); err != nil {
		return err
	}
	options, err := f.open.options()
	if err != nil {
		return err
	}
	folder, err := folderOf(cmd, args[0], hub.Variant(f.variant))
	if err != nil {
		return err
	}
	f.generator, err = generate.Open(folder, generate.Variant(f.variant), generate.ModelOptions(append(options, tenon.OpenContext(cmd.Context()))...))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.generator.Close()) }()
	f.settings, err = f.sampling.over(cmd, f.generator.Defaults())
	if err != nil {
		return err
	}
	if err := f.generator.Check([]int64{0}, f.settings); err != nil {
		return usagef("%v", err)
	}
	switch {
	case converses:
		return f.converse(cmd)
	case f.out.format == "text" && f.out.path == "" && len(f.sources) == 1 && f.sources[0].isText:
		_, err := f.print(cmd, texts.Text{Parts: []string{f.sources[0].arg}})
		return err
	}
	columns := []string{"text", "finish_reason", "prompt_tokens", "completion_tokens"}
	return f.stream(cmd, folder, textJob{columns: columns, parts: oneText, generates: true, process: oneByOne(f.answer)})
}

func (f *generateFlags) opening() []chat.Message {
	if f.system == "" {
		return nil
	}
	return []chat.Message{{Role: "system", Content: f.system}}
}

func (f *generateFlags) encode(ctx context.Context, t texts.Text) ([]int64, error) {
	switch {
	case t.Messages != nil:
		return f.generator.EncodeChat(ctx, t.Messages, f.templateValues)
	case f.chat:
		return f.generator.EncodeChat(ctx, append(f.opening(), chat.Message{Role: "user", Content: t.Parts[0]}), f.templateValues)
	}
	return f.generator.Encode(t.Parts[0])
}

func (f *generateFlags) answer(ctx context.Context, input textInput) (records.Record, error) {
	prompt, err := f.encode(ctx, input.Text)
	if err != nil {
		return nil, err
	}
	result, err := f.generator.Generate(ctx, prompt, f.settings)
	return generated{result, prompt, f.settings.LogProbs}, err
}

// print writes an answer as it comes, and returns it.
func (f *generateFlags) print(cmd *cobra.Command, t texts.Text) (string, error) {
	prompt, err := f.encode(cmd.Context(), t)
	if err != nil {
		return "", err
	}
	var answer strings.Builder
	out := cmd.OutOrStdout()
	for token, err := range f.generator.Stream(cmd.Context(), prompt, f.settings) {
		if err != nil {
			return "", err
		}
		answer.WriteString(token.Text)
		shown := withoutControls(token.Text)
		if token.Finish != "" {
			shown += "\n"
		}
		if _, err := io.WriteString(out, shown); err != nil {
			return "", err
		}
		if token.Finish == generate.CutShort {
			fmt.Fprintln(cmd.ErrOrStderr(), "tenon: the answer was cut short, by --max-tokens or the end of the context")
		}
	}
	return answer.String(), nil
}

// withoutControls drops what a terminal would obey.
func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

type generated struct {
	generate.Result
	prompt   []int64
	logProbs bool
}

func (g generated) Fields() records.Object {
	fields := records.Object{
		{Name: "text", Value: g.Text},
		{Name: "finish_reason", Value: string(g.Finish)},
		{Name: "prompt_ids", Value: g.prompt},
		{Name: "ids", Value: g.IDs()},
	}
	if !g.logProbs {
		return fields
	}
	logProbs := make([]float32, len(g.Tokens))
	for i, token := range g.Tokens {
		logProbs[i] = float32(token.LogProb)
	}
	return append(fields, records.Field{Name: "logprobs", Value: logProbs})
}

func (g generated) Rows() [][]string {
	return [][]string{{g.Text, string(g.Finish), strconv.Itoa(len(g.prompt)), strconv.Itoa(len(g.Tokens))}}
}

func (g generated) String() string { return withoutControls(g.Text) }
