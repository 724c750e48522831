package generate_test

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/text/generate"
	"github.com/tenon/tenon/text/texttest"
)

var sameTokens = cmp.Options{cmpopts.EquateApprox(0, 1e-4), cmpopts.IgnoreFields(generate.Token{}, "CachedTokens")}

// oneThread keeps a bubble's channels from the workers, which are outside it.
var oneThread = generate.ModelOptions(tenon.Threads(1))

// openSlow returns a generator whose one product takes a millisecond of a bubble's clock, after it has told its rows.
func openSlow(t *testing.T, product func(rows int), options ...generate.Option) *generate.Generator {
	t.Helper()
	observe := tenon.Observe(func(e tenon.Event) {
		if e.Operator == "FC" {
			product(e.Out[0].Dims()[1])
			time.Sleep(time.Millisecond)
		}
	})
	return open(t, texttest.Generator(), append(options, generate.ModelOptions(observe), oneThread)...)
}

func TestAnswersInProgressSharePasses(t *testing.T) {
	alone := open(t, texttest.Generator(), generate.KeepCaches(0), oneThread)
	synctest.Test(t, func(t *testing.T) {
		var passes, most atomic.Int64
		g := openSlow(t, func(rows int) {
			passes.Add(1)
			most.Store(max(most.Load(), int64(rows)))
		})
		var callers sync.WaitGroup
		var got [6]generate.Result
		prompt := func(i int) string { return strings.Repeat(string(rune('a'+i)), 2+3*i) }
		s := func(i int) settings { return settings{MaxTokens: 40 - 5*i, IgnoreEnd: true, LogProbs: true} }
		for i := range got {
			callers.Go(func() {
				time.Sleep(time.Duration(i) * 1300 * time.Microsecond)
				got[i] = answer(t, g, prompt(i), s(i))
			})
		}
		callers.Wait()
		if most.Load() != 6 || passes.Load() > 50 {
			t.Errorf("165 tokens took %d passes of up to %d rows, want 50 at most, and one with all 6", passes.Load(), most.Load())
		}
		for i := range got {
			if diff := cmp.Diff(answer(t, alone, prompt(i), s(i)).Tokens, got[i].Tokens, sameTokens); diff != "" {
				t.Errorf("answer %d: %s", i, diff)
			}
		}
	})
}

func TestAStalledOrCancelledStreamHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, endless := openSlow(t, func(int) {}), settings{IgnoreEnd: true}
		next, stop := iter.Pull2(g.Stream(t.Context(), ids("a"), endless))
		defer stop()
		if _, err, _ := next(); err != nil {
			t.Fatal(err)
		}
		var callers sync.WaitGroup
		for i := range 5 {
			callers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i+1)*1700*time.Microsecond)
				defer cancel()
				if _, err := g.Generate(ctx, ids("b"), endless); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got %v, want the context's error", err)
				}
			})
		}
		start := time.Now()
		if got := answer(t, g, "c", settings{MaxTokens: 20}).Text; got != "defghijklmnopqrstuvw" || time.Since(start) > 22*time.Millisecond {
			t.Errorf("got %q in the time of %d passes", got, time.Since(start)/time.Millisecond)
		}
		callers.Wait()
		if token, err, _ := next(); token.Text != "c" || err != nil {
			t.Errorf("the stalled stream went on with %q, %v", token.Text, err)
		}
	})
}

func TestPromptsInProgressShareAPrefix(t *testing.T) {
	alone, system := open(t, texttest.Generator(), generate.KeepCaches(0), oneThread), strings.Repeat("abcde", 8)
	for kept, want := range [][]int{{0, 0, 0}, {0, 40, 40}} {
		synctest.Test(t, func(t *testing.T) {
			g, s := openSlow(t, func(int) {}, generate.PieceTokens(8), generate.KeepCaches(kept)), settings{MaxTokens: 9, LogProbs: true}
			var callers sync.WaitGroup
			cached := make([]int, 3)
			for i := range cached {
				callers.Go(func() {
					prompt := system + strings.Repeat(string(rune('k'+i)), 20)
					got := answer(t, g, prompt, s)
					cached[i] = got.CachedTokens
					if diff := cmp.Diff(answer(t, alone, prompt, s).Tokens, got.Tokens, sameTokens); diff != "" {
						t.Error(diff)
					}
				})
			}
			callers.Wait()
			slices.Sort(cached)
			if !slices.Equal(cached, want) {
				t.Errorf("with %d caches kept, %v tokens were cached, want %v", kept, cached, want)
			}
		})
	}
}

func TestCachesCountTowardABudget(t *testing.T) {
	budget := tenon.NewBudget(2 << 20)
	g := open(t, texttest.Generator(), generate.ModelOptions(tenon.Within(budget)), generate.PieceTokens(16))
	var refused error
	for i := 0; refused == nil && i < 100; i++ {
		next, stop := iter.Pull2(g.Stream(t.Context(), ids(strings.Repeat(string(rune(' '+i)), 100)), settings{}))
		defer stop()
		_, refused, _ = next()
	}
	if past, ok := errors.AsType[*tenon.LimitError](refused); !ok || past.Limit != "Budget" || budget.Usage().States < 1<<20 {
		t.Errorf("got %v with %d bytes of states, want the caches to fill the budget", refused, budget.Usage().States)
	}
}

// The tokenizer takes two for the text of each token.
func TestATokenAllocatesNothingInTheRuntime(t *testing.T) {
	for name, g := range map[string]*generate.Generator{
		"GPT-2": openStored(t, "generate_gpt2"), "Qwen3": openStored(t, "generate_qwen3"),
		"genai's Llama": open(t, genAIFolder(t, "genai_llama_int4")), "genai's Qwen3.5": open(t, genAIFolder(t, "genai_qwen35_int4")),
		"genai's Mistral": open(t, genAIFolder(t, "genai_mistral_int4")), "genai's gpt-oss": open(t, genAIFolder(t, "genai_gptoss_int4")),
		"merged": open(t, twoLayers(true)),
	} {
		const first, last = 4, 24 // Mistral's window fills between them, and no cache doubles
		var before, after runtime.MemStats
		count := 0
		for _, err := range g.Stream(t.Context(), ids(strings.Repeat("ab", 13)), settings{MaxTokens: last + 1, IgnoreEnd: true}) {
			if err != nil {
				t.Fatal(err)
			}
			count++
			switch count {
			case first:
				runtime.ReadMemStats(&before)
			case last:
				runtime.ReadMemStats(&after)
			}
		}
		if each := (after.Mallocs - before.Mallocs) / (last - first); each > 2 {
			t.Errorf("%s: a token allocates %d times, want 2", name, each)
		}
	}
}
