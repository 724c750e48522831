package command

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/records"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/text/classify"
)

func tagCommand(extensions []tenon.Extension) *cobra.Command {
	var flags textModelFlags
	cmd := &cobra.Command{
		Use:   "tag MODEL [INPUT...]",
		Short: "Find the entities in texts, such as names and places",
		Long:  "Find the entities in texts, such as names and places. Offsets count bytes of UTF-8.\n\n" + textsHelp,
		Example: `  tenon tag hf:dslim/bert-base-NER "Ada Lovelace met Charles Babbage in London."
  tenon tag bert-base-NER news.jsonl --keep id --output entities.csv`,
		Args: needs("model"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runClassifier(cmd, args, &flags, classify.OpenTagger, tagJob)
		},
	}
	flags.register(cmd, extensions)
	return cmd
}

func tagJob(tagger *classify.Tagger) textJob {
	process := func(ctx context.Context, batch []textInput) ([]records.Record, error) {
		results, err := tagger.Tag(ctx, firstParts(batch))
		return recordsOf(results, func(i int, t classify.Tagged) records.Record { return entities{t, batch[i].index, batch[i].Parts[0]} }), err
	}
	columns := []string{"index", "label", "entity", "start", "end", "score"}
	return textJob{columns: columns, parts: oneText, process: process}
}

type entities struct {
	classify.Tagged
	index int
	text  string
}

func (t entities) Fields() records.Object {
	type entity struct {
		Label string  `json:"label"`
		Text  string  `json:"text"`
		Start int     `json:"start"`
		End   int     `json:"end"`
		Score float32 `json:"score"`
	}
	list := lists.Map(t.Entities, func(e classify.Entity) entity { return entity(e) })
	return withLength(t.Length, records.Field{Name: "entities", Value: list})
}

func (t entities) Rows() (rows [][]string) {
	for _, e := range t.Entities {
		rows = append(rows, []string{strconv.Itoa(t.index), e.Label, e.Text, strconv.Itoa(e.Start), strconv.Itoa(e.End), formatFloat(e.Score)})
	}
	return rows
}

func (t entities) String() string {
	lines := []string{excerpt(t.text)}
	for _, e := range t.Entities {
		lines = append(lines, fmt.Sprintf("  %s %.4f  %s", e.Label, e.Score, excerpt(e.Text)))
	}
	return strings.Join(lines, "\n")
}
