package main

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/hub/hubtest"
	"github.com/tenon/tenon/text/texttest"
)

func TestFindsTheNearestPassages(t *testing.T) {
	model := texttest.Embedder().Without("config_sentence_transformers.json")
	hubtest.Start(t).Publish("acme/pets", "main", hubtest.Files(model))
	for _, name := range []string{model.Write(t, t.TempDir()), "hf:acme/pets"} {
		var got strings.Builder
		err := search(t.Context(), &got, name, []string{"Dogs sit", "Cats sit", "cat", "dog"}, []string{"cat"})
		if want := "cat\n  1.000  cat\n  0.600  Cats sit\n  0.000  Dogs sit\n"; err != nil || got.String() != want {
			t.Errorf("%s: got %q (%v), want %q", name, &got, err, want)
		}
	}
}
