package command

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/records"
	"github.com/tenon/tenon/hub"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/text/classify"
	"github.com/tenon/tenon/text/embed"
)

// textModelFlags are those of a command that runs a folder's model on texts.
type textModelFlags struct {
	textsFlags
	open      openFlags
	variant   string
	maxLength int
	truncate  bool

	folder  string
	options []tenon.Option
}

func (f *textModelFlags) register(cmd *cobra.Command, extensions []tenon.Extension, moreFormats ...string) {
	f.textsFlags.register(cmd, moreFormats...)
	f.open.register(cmd, extensions)
	registerVariant(cmd, &f.variant)
	registerLength(cmd, &f.maxLength, &f.truncate)
}

func registerLength(cmd *cobra.Command, length *int, truncate *bool) {
	cmd.Flags().IntVar(length, "max-length", 0, "the most `TOKENS` of a text that the model reads (default: the folder's)")
	cmd.Flags().BoolVar(truncate, "truncate", true, "cut a text that is too long; with --truncate=false, refuse it")
}

func registerVariant(cmd *cobra.Command, variant *string) {
	cmd.Flags().StringVar(variant, "variant", "", "the `NAME` of another of a folder's ONNX files: q4 is model_q4.onnx")
}

// settle checks the command line, and finds or fetches the model's folder.
func (f *textModelFlags) settle(cmd *cobra.Command, args []string) (err error) {
	if f.maxLength < 0 {
		return usagef("--max-length is %d, want 1 or more", f.maxLength)
	}
	if err := f.textsFlags.settle(cmd, args[1:]); err != nil {
		return err
	}
	f.options, err = f.open.options()
	if err != nil {
		return err
	}
	f.options = append(f.options, tenon.OpenContext(cmd.Context()))
	f.folder, err = folderOf(cmd, args[0], hub.Variant(f.variant))
	return err
}

// concurrency is 1 under --threads, since runs side by side would use more threads than that.
func (f *textModelFlags) concurrency() int { return min(f.open.threads, 1) }

// runClassifier opens one of package classify's models, and does the job that is made for it.
func runClassifier[M io.Closer](cmd *cobra.Command, args []string, f *textModelFlags, open func(string, ...classify.Option) (M, error), job func(M) textJob) error {
	if err := f.settle(cmd, args); err != nil {
		return err
	}
	options := []classify.Option{
		classify.Variant(f.variant), classify.MaxTokens(f.maxLength), classify.Concurrency(f.concurrency()), classify.ModelOptions(f.options...),
	}
	if !f.truncate {
		options = append(options, classify.RefuseLong())
	}
	model, err := open(f.folder, options...)
	if err != nil {
		return err
	}
	defer model.Close()
	return f.stream(cmd, f.folder, job(model))
}

// withLength adds the fields that every model's result has.
func withLength(length embed.Length, fields ...records.Field) records.Object {
	return append(fields, records.Field{Name: "tokens", Value: length.Tokens}, records.Field{Name: "truncated", Value: length.Truncated()})
}

func firstParts(batch []textInput) []string {
	return lists.Map(batch, func(t textInput) string { return t.Parts[0] })
}

func pairsOf(batch []textInput) []classify.Pair {
	return lists.Map(batch, func(t textInput) classify.Pair { return classify.Pair{First: t.Parts[0], Second: t.Parts[1]} })
}

// recordsOf makes a record of each result.
func recordsOf[T any](results []T, record func(i int, result T) records.Record) []records.Record {
	all := make([]records.Record, len(results))
	for i, result := range results {
		all[i] = record(i, result)
	}
	return all
}
