package generate_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/generate"
	"github.com/tenon/tenon/text/texttest"
)

type settings = generate.Settings

func open(t *testing.T, folder texttest.Folder, options ...generate.Option) *generate.Generator {
	t.Helper()
	g, err := generate.Open(".", append(options, generate.FS(folder.FS()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Close() })
	return g
}

func ids(text string) (tokens []int64) {
	for _, r := range text {
		tokens = append(tokens, int64(r))
	}
	return tokens
}

func answer(t *testing.T, g *generate.Generator, prompt string, s settings) generate.Result {
	t.Helper()
	r, err := g.Generate(t.Context(), ids(prompt), s)
	if err != nil {
		t.Error(err)
	}
	return r
}

func TestAnswers(t *testing.T) {
	g := open(t, texttest.Generator())
	for _, test := range []struct {
		name, prompt string
		settings     settings
		want         string
		tokens       int
		finish       generate.Finish
	}{
		{"an end token stops it", "w", settings{}, "xyz", 4, "stop"},
		{"the most tokens", "a", settings{MaxTokens: 2}, "bc", 2, "length"},
		{"past the end token", "y", settings{MaxTokens: 4, IgnoreEnd: true}, "zab", 4, "length"},
		{"the context fills", strings.Repeat("-", texttest.ContextLength-2), settings{}, "ab", 2, "length"},
		{"a stop string of several tokens", "a", settings{Stop: []string{"cx", "def"}}, "bc", 5, "stop"},
		{"half a stop string is given at the end", "a", settings{MaxTokens: 2, Stop: []string{"bcd"}}, "bc", 2, "length"},
		{"bias", "a", settings{MaxTokens: 2, LogitBias: map[int64]float64{'!': 9}}, "!!", 2, "length"},
		{"repetition counts the prompt", "ba", settings{MaxTokens: 1, RepetitionPenalty: 9, LogitBias: map[int64]float64{'!': 1}}, "!", 1, "length"},
		{"presence counts only the answer", "ba", settings{MaxTokens: 2, PresencePenalty: 9}, "bc", 2, "length"},
		{"presence counts once", "a", settings{MaxTokens: 4, PresencePenalty: 3, LogitBias: map[int64]float64{'!': 9}}, "!!!!", 4, "length"},
		{"frequency counts each time", "a", settings{MaxTokens: 3, FrequencyPenalty: 3, LogitBias: map[int64]float64{'!': 9}}, "!!a", 3, "length"},
	} {
		got := answer(t, g, test.prompt, test.settings)
		if got.Text != test.want || len(got.Tokens) != test.tokens || got.Finish != test.finish {
			t.Errorf("%s: got %q in %d tokens (%s), want %q in %d (%s)", test.name, got.Text, len(got.Tokens), got.Finish, test.want, test.tokens, test.finish)
		}
	}
}

// After "a" the logits are 4 for b, 1 for a and 0 for the other 126. The bias makes that of c 3.
func TestDraws(t *testing.T) {
	g := open(t, texttest.Generator())
	for _, test := range []struct {
		name     string
		settings settings
		want     map[string]float64
	}{
		{"top-k", settings{Temperature: 1, TopK: 2}, map[string]float64{"b": 0.731, "c": 0.269}},
		{"temperature", settings{Temperature: 2, TopK: 3}, map[string]float64{"b": 0.547, "c": 0.331, "a": 0.122}},
		{"top-p takes the token that passes it", settings{Temperature: 1, TopP: 0.3}, map[string]float64{"b": 0.731, "c": 0.269}},
		{"top-p follows top-k", settings{Temperature: 1, TopK: 2, TopP: 0.7}, map[string]float64{"b": 1}},
		{"min-p", settings{Temperature: 1, MinP: 0.04}, map[string]float64{"b": 0.705, "c": 0.259, "a": 0.035}},
	} {
		const draws = 500
		s := test.settings
		s.MaxTokens, s.LogitBias = 1, map[int64]float64{'c': 3}
		got := map[string]float64{}
		for seed := range uint64(draws) {
			s.Seed = &seed
			got[answer(t, g, "a", s).Text] += 1.0 / draws
		}
		if diff := cmp.Diff(test.want, got, cmpopts.EquateApprox(0, 0.06)); diff != "" {
			t.Errorf("%s: %s", test.name, diff)
		}
	}
	seeded := settings{Temperature: 2, MaxTokens: 20, IgnoreEnd: true, Seed: new(uint64(7))}
	if first, second := answer(t, g, "a", seeded), answer(t, g, "a", seeded); first.Text != second.Text {
		t.Errorf("one seed gave %q and %q", first.Text, second.Text)
	}
}

func TestLogProbs(t *testing.T) {
	got := answer(t, open(t, texttest.Generator()), "a", settings{MaxTokens: 1, TopLogProbs: 2}).Tokens
	total := math.Log(math.Exp(4) + math.E + 126)
	want := []generate.Token{{
		ID: 'b', Text: "b", Finish: "length", LogProb: 4 - total,
		Top: []generate.Alternative{{ID: 'b', LogProb: 4 - total}, {ID: 'a', LogProb: 1 - total}},
	}}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-5)); diff != "" {
		t.Error(diff)
	}
}

func TestCachesAndPiecesChangeNoAnswer(t *testing.T) {
	fresh := open(t, texttest.Generator(), generate.KeepCaches(0))
	g := open(t, texttest.Generator(), generate.PieceTokens(2))
	s := settings{MaxTokens: 2, TopLogProbs: 1}
	check := func(prompt string) (cached int) {
		got := answer(t, g, prompt, s)
		diff := cmp.Diff(answer(t, fresh, prompt, s).Tokens, got.Tokens, cmpopts.EquateApprox(0, 1e-5), cmpopts.IgnoreFields(generate.Token{}, "CachedTokens"))
		if diff != "" {
			t.Errorf("%q: %s", prompt, diff)
		}
		return got.CachedTokens
	}
	var cached []int
	for _, prompt := range []string{"abcab", "abcabcd-c", "abcba", "abcabcd-cde", "abcba", "x"} {
		cached = append(cached, check(prompt))
	}
	if diff := cmp.Diff([]int{0, 6, 3, 10, 4, 0}, cached); diff != "" {
		t.Error(diff)
	}
	var callers sync.WaitGroup
	for i := range 8 {
		callers.Go(func() { check("abcba" + strings.Repeat("b", i)) })
	}
	callers.Wait()
}

func TestAnAbandonedStreamFreesItsCache(t *testing.T) {
	g := open(t, texttest.Generator())
	abandon := func(streams int) (heap, arenas int64) {
		var callers sync.WaitGroup
		for caller := range 4 {
			callers.Go(func() {
				for range streams / 4 {
					for token := range g.Stream(t.Context(), ids(strings.Repeat("-", 30)+"a"), settings{}) {
						if g.Model().Usage().States == 0 {
							t.Error("a live stream has no cache")
						}
						if token.ID == int64('b'+caller) {
							break
						}
					}
				}
			})
		}
		callers.Wait()
		var stats runtime.MemStats
		for range 3 { // what has a cleanup goes in a later round
			runtime.GC()
			runtime.Gosched()
		}
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc), g.Model().Usage().Arenas
	}
	// A cache takes 62 kB, so this is under 2% of what the streams had. How many runners are idle varies.
	const slack = 1 << 20
	heapBefore, arenasBefore := abandon(200)
	if heap, arenas := abandon(1000); heap > heapBefore+slack || arenas > arenasBefore+slack {
		t.Errorf("the heap went from %d to %d bytes, and the arenas from %d to %d", heapBefore, heap, arenasBefore, arenas)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last error
	for _, last = range g.Stream(ctx, ids("a"), settings{}) {
		cancel()
	}
	if held := g.Model().Usage().States; held != 0 || !errors.Is(last, context.Canceled) {
		t.Errorf("%d bytes are held after %v, want none after a cancellation", held, last)
	}
}

func TestTheFoldersDefaults(t *testing.T) {
	g := open(t, texttest.Generator().With("generation_config.json",
		`{"do_sample": true, "temperature": 0.01, "eos_token_id": [0, 101], "suppress_tokens": [98], "stop_strings": "!", "num_beams": 1}`))
	if diff := cmp.Diff(settings{Temperature: 0.01, TopK: 50, Stop: []string{"!"}}, g.Defaults()); diff != "" {
		t.Error(diff)
	}
	if got := answer(t, g, "b", g.Defaults()).Text; got != "cd" {
		t.Errorf("got %q, want the second end token to stop it after cd", got)
	}
	if got := answer(t, g, "a", settings{MaxTokens: 1}).Text; got != "a" {
		t.Errorf("got %q, want a, since b is suppressed", got)
	}
}

// counter gives the token whose id is the last one's plus its position.
func counter(inputs func(b *onnxtest.Builder, ids string) (positions string)) string {
	b := onnxtest.New(21)
	ids := b.Input("input_ids", tensor.Int64, "batch", "sequence")
	sum := b.Op("Add", nil, ids, inputs(b, ids))
	b.Output("logits", b.Op("OneHot", nil, sum, b.Constant(tensor.Scalar[int64](128)), b.Constant(tensor.Vector[float32](0, 1))))
	return string(b.Bytes())
}

func positionIDs(b *onnxtest.Builder, _ string) string {
	return b.Input("position_ids", tensor.Int64, "batch", "sequence")
}

// cacheLength stands in for positions. The cache's width is open, as onnxruntime-genai leaves it.
func cacheLength(b *onnxtest.Builder, ids string) string {
	past := b.Input("past_key_values.0.key", tensor.Float32, "batch", 1, "past", "kv_cache_dim")
	column := b.Op("Unsqueeze", nil, b.Op("Cast", onnxtest.Attrs{"to": tensor.Float32}, ids), b.Constant(tensor.Vector[int64](1, 3)))
	present := b.Op("Concat", onnxtest.Attrs{"axis": 2}, past, column)
	b.Output("present.0.key", present)
	return b.Op("Sub", nil, b.Op("Shape", onnxtest.Attrs{"start": 2, "end": 3}, present), b.Constant(tensor.Scalar[int64](1)))
}

// switched adds 10 in the branch without a past.
func switched(b *onnxtest.Builder, ids string) string {
	length := cacheLength(b, ids)
	branch := func(added int64) *onnxtest.Builder {
		body := b.Body()
		body.Output("sum", body.Op("Add", nil, length, body.Constant(tensor.Scalar(added))))
		return body
	}
	return b.Op("If", onnxtest.Attrs{"then_branch": branch(0), "else_branch": branch(10)}, b.Input("use_cache_branch", tensor.Bool, 1))
}

func TestLayouts(t *testing.T) {
	bare := texttest.Generator().Without("onnx/model.onnx")
	for _, test := range []struct {
		name, want string
		folder     texttest.Folder
	}{
		{"no cache", "BDG", bare.With("model.onnx", counter(positionIDs))},
		{"merged", "LNQ", bare.With("onnx/decoder_model_merged.onnx", counter(switched)).With("config.json", `{"head_dim": 1}`)},
		{"onnxruntime-genai", "BD", bare.Without("config.json").With("tiny.onnx", counter(cacheLength)).
			With("genai_config.json", `{"model": {"eos_token_id": 71, "decoder": {"filename": "tiny.onnx", "head_size": 1}}}`)},
	} {
		if got := answer(t, open(t, test.folder), "AA", settings{MaxTokens: 3}).Text; got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

// embedded is [counter] for a decoder that takes vectors, and has a position along each of three axes.
func embedded() (decoder, embedder string) {
	b := onnxtest.New(21)
	vectors, positions := b.Input("inputs_embeds", tensor.Float32, "batch", "sequence", 1), b.Input("position_ids", tensor.Int32, 3, "batch", "sequence")
	ids := b.Op("Cast", onnxtest.Attrs{"to": tensor.Int32}, b.Op("Squeeze", nil, vectors, b.Constant(tensor.Vector[int64](2))))
	sum := b.Op("Add", nil, ids, b.Op("ReduceSum", onnxtest.Attrs{"keepdims": 0}, positions, b.Constant(tensor.Vector[int64](0))))
	b.Output("logits", b.Op("OneHot", nil, sum, b.Constant(tensor.Scalar[int64](128)), b.Constant(tensor.Vector[float32](0, 1))))
	e := onnxtest.New(21)
	column := e.Op("Unsqueeze", nil, e.Input("input_ids", tensor.Int64, "batch", "sequence"), e.Constant(tensor.Vector[int64](2)))
	images := e.Op("ReduceSum", nil, e.Input("image_features", tensor.Float32, "patches", "width"))
	e.Output("inputs_embeds", e.Op("Add", nil, e.Op("Cast", onnxtest.Attrs{"to": tensor.Float32}, column), images))
	return string(b.Bytes()), string(e.Bytes())
}

func TestADecoderThatTakesEmbeddings(t *testing.T) {
	decoder, embedder := embedded()
	base := texttest.Generator().With("onnx/model.onnx", decoder)
	named := func(file string) texttest.Folder {
		return base.With("e.onnx", embedder).With("genai_config.json", `{"model": {"embedding": {"filename": "`+file+`"}}}`)
	}
	for _, folder := range []texttest.Folder{named("e.onnx"), base.With("onnx/embed_tokens.onnx", embedder)} {
		if got := answer(t, open(t, folder), "AA", settings{MaxTokens: 3}).Text; got != "DJS" {
			t.Errorf("got %q, want DJS", got)
		}
	}
	for want, folder := range map[string]texttest.Folder{"exclude_embeds=false": base, "inside the folder": named("../e.onnx")} {
		if _, err := generate.Open(".", generate.FS(folder.FS())); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	base := texttest.Generator()
	pixels := func(b *onnxtest.Builder, _ string) string { return b.Input("pixels", tensor.Int64, 1) }
	for want, folder := range map[string]texttest.Folder{
		`no output "logits"`:        texttest.Embedder(),
		`"num_beams" is 4`:          base.With("generation_config.json", `{"num_beams": 4}`),
		`"novelty" is true`:         base.With("generation_config.json", `{"novelty": true}`),
		"top-p is 2":                base.With("generation_config.json", `{"top_p": 2}`),
		`input "pixels"`:            base.With("onnx/model.onnx", counter(pixels)),
		"a width that is fixed or ": base.With("onnx/model.onnx", counter(cacheLength)),
	} {
		if _, err := generate.Open(".", generate.FS(folder.FS())); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	g := open(t, base, generate.ContextLength(4))
	for _, test := range []struct {
		prompt   string
		settings settings
		want     string
	}{
		{"", settings{}, "no tokens"},
		{"abcd", settings{}, "the prompt has 4 tokens, but the model's context holds 4"},
		{"é", settings{}, "token 0 of the prompt is 233, want 0 to 127"},
		{"a", settings{Temperature: math.NaN()}, "the temperature is NaN"},
		{"a", settings{Stop: []string{""}}, "stop string 0 is empty"},
		{"a", settings{LogitBias: map[int64]float64{128: 1}}, "token 128 has the bias"},
	} {
		if _, err := g.Generate(t.Context(), ids(test.prompt), test.settings); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}
