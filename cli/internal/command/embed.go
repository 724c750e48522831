package command

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/records"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/text/embed"
)

var poolings = []string{"cls", "mean", "max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"}

type embedFlags struct {
	textModelFlags
	request   embed.Request
	pooling   string
	normalize bool
}

func embedCommand(extensions []tenon.Extension) *cobra.Command {
	var flags embedFlags
	cmd := &cobra.Command{
		Use:   "embed MODEL [INPUT...]",
		Short: "Turn texts into vectors",
		Long:  "Turn texts into vectors, with the folder's own prompt, length and pooling.\n\n" + textsHelp,
		Example: `  tenon embed hf:sentence-transformers/all-MiniLM-L6-v2 "A cat sits." --format json
  tenon embed all-MiniLM-L6-v2 passages.txt --output vectors.npy
  tenon embed e5-small reviews.csv --columns body --keep id --prompt "passage: " -o vectors.jsonl`,
		Args: needs("model"),
		RunE: flags.run,
	}
	flags.register(cmd, extensions, "npy")
	set := cmd.Flags()
	set.StringVar(&flags.request.PromptName, "prompt-name", "", "put the folder's prompt of this `NAME` before each text, such as query")
	set.StringVar(&flags.request.Prompt, "prompt", "", "put this `TEXT` before each text")
	set.IntVar(&flags.request.Dimensions, "dimensions", 0, "keep so many of a vector's first elements, if the model was trained for that")
	registerPooling(cmd, &flags.pooling, &flags.normalize)
	cmd.MarkFlagsMutuallyExclusive("prompt", "prompt-name")
	return cmd
}

func registerPooling(cmd *cobra.Command, pooling *string, normalize *bool) {
	choice(cmd, "pooling", "the `MODE` by which tokens become one vector (default: the folder's)", func(mode string) { *pooling = mode }, byName(poolings...))
	cmd.Flags().BoolVar(normalize, "normalize", false, "scale vectors to length 1, even if the folder does not")
}

func (f *embedFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.settle(cmd, args); err != nil {
		return err
	}
	options := []embed.Option{
		embed.Variant(f.variant), embed.MaxTokens(f.maxLength), embed.Concurrency(f.concurrency()), embed.ModelOptions(f.options...), embed.Pooling(f.pooling),
	}
	if !f.truncate {
		options = append(options, embed.RefuseLong())
	}
	if f.normalize {
		options = append(options, embed.Normalize())
	}
	embedder, err := embed.Open(f.folder, options...)
	if err != nil {
		return err
	}
	defer embedder.Close()
	if err := embedder.Check(f.request); err != nil {
		return usageError{err}
	}
	if embedder.AssumesMean() {
		fmt.Fprintln(cmd.ErrOrStderr(), "tenon: the folder has no modules.json, so tokens are averaged; if the model's card says otherwise, add --pooling or --normalize")
	}
	columns := make([]string, cmp.Or(f.request.Dimensions, embedder.Dimensions()))
	for i := range columns {
		columns[i] = fmt.Sprint("embedding_", i)
	}
	process := func(ctx context.Context, batch []textInput) ([]records.Record, error) {
		results, err := embedder.Run(ctx, firstParts(batch), f.request)
		return recordsOf(results, func(i int, r embed.Result) records.Record { return embedding{r, batch[i].Parts[0]} }), err
	}
	return f.stream(cmd, f.folder, textJob{columns: columns, parts: oneText, process: process})
}

type embedding struct {
	embed.Result
	text string
}

func (e embedding) Fields() records.Object {
	return withLength(e.Length, records.Field{Name: "embedding", Value: e.Vector})
}

func (e embedding) Rows() [][]string { return [][]string{lists.Map(e.Vector, formatFloat)} }

func (e embedding) Floats() []float32 { return e.Vector }

func (e embedding) String() string {
	const most = 4
	shown := strings.Trim(fmt.Sprintf("% .4f", e.Vector[:min(most, len(e.Vector))]), "[]")
	if len(e.Vector) > most {
		shown += fmt.Sprintf(" and %d more", len(e.Vector)-most)
	}
	return fmt.Sprintf("[%s]  %s", shown, excerpt(e.text))
}
