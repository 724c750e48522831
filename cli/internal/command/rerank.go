package command

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sort"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/records"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/text/classify"
)

type rerankFlags struct {
	textModelFlags
	query string
	top   int
}

func rerankCommand(extensions []tenon.Extension) *cobra.Command {
	var flags rerankFlags
	cmd := &cobra.Command{
		Use:   "rerank MODEL [INPUT...]",
		Short: "Score documents against a query",
		Long: `Score documents against a query, with a cross-encoder. Each input is a pair of a
query and a document, or with --query a document.

` + textsHelp,
		Example: `  tenon rerank hf:cross-encoder/ms-marco-MiniLM-L6-v2 --query "how to rest bread" passages.txt --top 5
  tenon rerank ms-marco pairs.csv --columns question,answer --output scores.csv`,
		Args: needs("model"),
		RunE: flags.run,
	}
	flags.register(cmd, extensions)
	cmd.Flags().StringVar(&flags.query, "query", "", "the `TEXT` that every input is scored against")
	cmd.Flags().IntVar(&flags.top, "top", 0, "give only the best `N`, the best first (default: all, in the input's order)")
	return cmd
}

func (f *rerankFlags) run(cmd *cobra.Command, args []string) error {
	if f.top < 0 {
		return usagef("--top is %d, want 1 or more", f.top)
	}
	return runClassifier(cmd, args, &f.textModelFlags, classify.OpenReranker, func(reranker *classify.Reranker) textJob {
		return f.job(reranker, cmd.Flags().Changed("query"))
	})
}

func (f *rerankFlags) job(reranker *classify.Reranker, hasQuery bool) textJob {
	job := textJob{columns: []string{"index", "score"}, parts: queryAndDocument}
	pair := pairsOf
	if hasQuery {
		job.parts = oneText
		pair = f.pairsWithQuery
	}
	job.process = func(ctx context.Context, batch []textInput) ([]records.Record, error) {
		results, err := reranker.Score(ctx, pair(batch))
		return recordsOf(results, func(i int, r classify.Relevance) records.Record {
			r.Index += batch[0].index
			return relevance{r, batch[i].Parts}
		}), err
	}
	if f.top > 0 {
		job.reorder = f.best
	}
	return job
}

func (f *rerankFlags) pairsWithQuery(batch []textInput) []classify.Pair {
	return lists.Map(batch, func(t textInput) classify.Pair { return classify.Pair{First: f.query, Second: t.Parts[0]} })
}

type relevance struct {
	classify.Relevance
	parts []string
}

func (r relevance) Fields() records.Object {
	return withLength(r.Length, records.Field{Name: "index", Value: r.Index}, records.Field{Name: "score", Value: r.Score})
}

func (r relevance) Rows() [][]string {
	return [][]string{{strconv.Itoa(r.Index), formatFloat(r.Score)}}
}

func (r relevance) String() string { return fmt.Sprintf("%8.4f  %s", r.Score, excerpt(r.parts...)) }

// best holds back the records until all have been seen, and gives those of --top, the best first.
func (f *rerankFlags) best(source records.Source) records.Source {
	type entry struct {
		relevance
		kept []json.RawMessage
	}
	return func(write records.Writer) error {
		var best []entry
		err := source(func(record records.Record, kept []json.RawMessage) error {
			r := record.(relevance)
			at := sort.Search(len(best), func(i int) bool { return best[i].Score < r.Score })
			best = slices.Insert(best, at, entry{r, kept})
			best = best[:min(len(best), f.top)]
			return nil
		})
		for i := 0; i < len(best) && err == nil; i++ {
			err = write(best[i].relevance, best[i].kept)
		}
		return err
	}
}
