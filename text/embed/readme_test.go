package embed_test

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/hub"
	"github.com/tenon/tenon/hub/hubtest"
	"github.com/tenon/tenon/text/embed"
	"github.com/tenon/tenon/text/texttest"
)

func TestTextToVectorsOfTheREADME(t *testing.T) {
	hubtest.Start(t).Publish("sentence-transformers/all-MiniLM-L6-v2", "main", hubtest.Files(texttest.Embedder()))
	run := func(ctx context.Context) error {
		folder, err := hub.Get(ctx, "sentence-transformers/all-MiniLM-L6-v2") // or use any folder
		if err != nil {
			return err
		}
		embedder, err := embed.Open(folder)
		if err != nil {
			return err
		}
		defer embedder.Close()
		vectors, err := embedder.Embed(ctx, []string{"Cats sit", "Dogs sit"})
		if diff := cmp.Diff([][]float32{{0.6, 0.8}, {0, 1}}, vectors); diff != "" {
			t.Error(diff)
		}
		return err
	}
	if err := run(t.Context()); err != nil {
		t.Error(err)
	}
}
