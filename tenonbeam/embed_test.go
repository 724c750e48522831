package tenonbeam_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/memfs"

	"github.com/tenon/tenon/tenonbeam"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/embed"
	"github.com/tenon/tenon/text/texttest"
)

func init() {
	tenonbeam.RegisterEmbedOptions("whole", embed.RefuseLong())
	for _, f := range []any{toText, showVector, showBadText} {
		beam.RegisterFunction(f)
	}
}

const longText = "dog dog dog dog dog dog cat cat"

// stored puts the embedder in a folder of memfs, and returns its path.
func stored(name string) string {
	for file, data := range texttest.Embedder() {
		memfs.Write("memfs://"+name+"/"+file, data)
	}
	return "counted://" + name
}

// toText keys a text by its length, and gives it that many seconds as its time.
func toText(text string) (beam.EventTime, int, string) {
	return mtime.FromMilliseconds(int64(1000 * len(text))), len(text), text
}

func textsOf(s beam.Scope, texts ...string) beam.PCollection {
	return beam.ParDo(s, toText, beam.CreateList(s, texts))
}

func showVector(at beam.EventTime, key int, r embed.Result) string {
	return fmt.Sprintf("%d at %v: %.2f of %d+%d", key, at, r.Vector, r.Tokens, r.Dropped)
}

func showBadText(key int, f tenonbeam.Failure) (string, error) {
	text, err := tensor.Data[string](f.Inputs["text"])
	return fmt.Sprint(key, " ", text, ": ", f.Reason), err
}

func TestTextsAreEmbeddedInBatches(t *testing.T) {
	p, s := beam.NewPipelineWithRoot()
	config := tenonbeam.EmbedConfig{Path: stored("models/[v1]") + "/", BatchSize: 2}
	embedded, _ := tenonbeam.Embed(s, config, textsOf(s, "cat", "Cats sit", longText))
	expect(s, showVector, beam.Reshuffle(s, embedded), "3 at 3000: [1.00 0.00] of 3+0", "8 at 8000: [0.60 0.80] of 5+0", "31 at 31000: [0.00 1.00] of 8+2")
	expectNumbers(t, run(t, p), map[string]int64{"scored": 3, "truncated": 1, "failed": 0, "batch_size": 2, "loads": 1})
}

func TestTheRequestReachesTheWorker(t *testing.T) {
	p, s := beam.NewPipelineWithRoot()
	config := tenonbeam.EmbedConfig{Path: stored("embedder"), Request: embed.Request{PromptName: "query"}}
	embedded, _ := tenonbeam.Embed(s, config, beam.WindowInto(s, window.NewFixedWindows(time.Second), textsOf(s, "Cats sit", "cat")))
	expect(s, showVector, embedded, "8 at 8000: [0.66 0.75] of 6+0", "3 at 3000: [0.85 0.53] of 4+0")
	expectNumbers(t, run(t, p), map[string]int64{"batch_size": 1})
}

func TestABadTextFailsAlone(t *testing.T) {
	p, s := beam.NewPipelineWithRoot()
	embedded, failed := tenonbeam.Embed(s, tenonbeam.EmbedConfig{Path: stored("embedder"), Options: "whole"}, textsOf(s, "cat", longText, "Cats sit"))
	expect(s, showVector, embedded, "3 at 3000: [1.00 0.00] of 3+0", "8 at 8000: [0.60 0.80] of 5+0")
	expect(s, showBadText, failed, "31 ["+longText+"]: the text is too long: it has 10 tokens, and the model reads 8")
	expectNumbers(t, run(t, p), map[string]int64{"scored": 2, "failed": 1})
}

func TestABadFolderOrRequestFailsTheJob(t *testing.T) {
	needNamespace(t)
	for want, config := range map[string]tenonbeam.EmbedConfig{
		"has no model.onnx":          {Path: "counted://nothing"},
		"the store gives no answer":  {Path: stored("flaky")},
		"3 dimensions are asked for": {Path: stored("embedder"), Request: embed.Request{Dimensions: 3}},
	} {
		p, s := beam.NewPipelineWithRoot()
		tenonbeam.Embed(s, config, textsOf(s, "cat"))
		_, err := beam.Run(t.Context(), "prism", p)
		if got := fmt.Sprint(err); !strings.Contains(got, "opening the model "+config.Path) || !strings.Contains(got, want) {
			t.Errorf("got %s, want the folder and %q", got, want)
		}
	}
}
