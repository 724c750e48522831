// Embed is a small semantic search: it finds the lines of a file that are nearest in meaning to a query.
// The model is a folder in the Hugging Face layout, or hf:OWNER/NAME to download one.
//
//	go run ./embed hf:sentence-transformers/all-MiniLM-L6-v2 passages.txt "How long should bread rest?"
package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/tenon/tenon/hub"
	"github.com/tenon/tenon/text/embed"
)

const shown = 3

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 {
		log.Fatal("usage: embed MODEL PASSAGES.txt QUERY...")
	}
	file, err := os.ReadFile(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	passages := strings.FieldsFunc(string(file), func(r rune) bool { return r == '\n' || r == '\r' })
	if err := search(context.Background(), os.Stdout, os.Args[1], passages, os.Args[3:]); err != nil {
		log.Fatal(err)
	}
}

func search(ctx context.Context, w io.Writer, model string, passages, queries []string) (err error) {
	if name, remote := strings.CutPrefix(model, "hf:"); remote {
		model, err = hub.Get(ctx, name)
		if err != nil {
			return err
		}
	}
	// Between vectors of length 1, the dot product is the cosine.
	embedder, err := embed.Open(model, embed.Normalize())
	if err != nil {
		return err
	}
	defer embedder.Close()

	// Many models were trained with one prompt before a document, and another before a query.
	index, err := embedder.Run(ctx, passages, embed.Request{PromptName: "document"})
	if err != nil {
		return err
	}
	asked, err := embedder.Run(ctx, queries, embed.Request{PromptName: "query"})
	if err != nil {
		return err
	}
	for i, query := range queries {
		fmt.Fprintln(w, query)
		for _, m := range nearest(index, asked[i].Vector) {
			fmt.Fprintf(w, "%7.3f  %s\n", m.score, passages[m.passage])
		}
	}
	return nil
}

type match struct {
	passage int
	score   float32
}

// nearest compares the query with every passage, which is fast enough for some hundred thousand.
func nearest(index []embed.Result, query []float32) []match {
	matches := make([]match, len(index))
	for i, passage := range index {
		matches[i].passage = i
		for j, x := range passage.Vector {
			matches[i].score += x * query[j]
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.score, a.score) })
	return matches[:min(shown, len(matches))]
}
