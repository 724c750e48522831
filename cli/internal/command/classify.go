package command

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/records"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/text/classify"
)

func classifyCommand(extensions []tenon.Extension) *cobra.Command {
	var flags textModelFlags
	cmd := &cobra.Command{
		Use:   "classify MODEL [INPUT...]",
		Short: "Give texts, or pairs of them, labels and scores",
		Long:  "Give texts, or pairs of them, labels and scores.\n\n" + textsHelp,
		Example: `  tenon classify hf:Xenova/distilbert-base-uncased-finetuned-sst-2-english "What a film!"
  tenon classify sst2 reviews.csv --columns body --keep id --output labels.csv`,
		Args: needs("model"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runClassifier(cmd, args, &flags, classify.Open, classifyJob)
		},
	}
	flags.register(cmd, extensions)
	return cmd
}

func classifyJob(classifier *classify.Classifier) textJob {
	labels := classifier.Labels()
	process := func(ctx context.Context, batch []textInput) ([]records.Record, error) {
		results, err := classifyMixed(ctx, classifier, batch)
		return recordsOf(results, func(i int, r classify.Result) records.Record { return classes{r, labels, batch[i].Parts} }), err
	}
	return textJob{columns: append([]string{"label"}, labels...), parts: textOrPair, process: process}
}

// classifyMixed makes a call for each stretch of single texts or of pairs.
func classifyMixed(ctx context.Context, c *classify.Classifier, batch []textInput) (all []classify.Result, err error) {
	for len(batch) > 0 {
		parts := len(batch[0].Parts)
		size := 1
		for size < len(batch) && len(batch[size].Parts) == parts {
			size++
		}
		var results []classify.Result
		if parts == 1 {
			results, err = c.Classify(ctx, firstParts(batch[:size]))
		} else {
			results, err = c.ClassifyPairs(ctx, pairsOf(batch[:size]))
		}
		if fault, ok := errors.AsType[*classify.TextError](err); ok {
			fault.Index += len(all)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
		batch = batch[size:]
	}
	return all, nil
}

type classes struct {
	classify.Result
	labels, parts []string
}

func (c classes) Fields() records.Object {
	scores := make(records.Object, len(c.labels))
	for i, label := range c.labels {
		scores[i] = records.Field{Name: label, Value: c.Scores[i]}
	}
	return withLength(c.Length, records.Field{Name: "label", Value: c.Label}, records.Field{Name: "scores", Value: scores})
}

func (c classes) Rows() [][]string {
	return [][]string{append([]string{c.Label}, lists.Map(c.Scores, formatFloat)...)}
}

func (c classes) String() string {
	return fmt.Sprintf("%s %.4f  %s", c.Label, c.Score, excerpt(c.parts...))
}
