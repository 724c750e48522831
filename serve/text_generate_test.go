package serve

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/texttest"
)

const completeLine, chatLine = "POST /v1/completions", "POST /v1/chat/completions"

func TestCompletions(t *testing.T) {
	f := start(t, Config{}, Model{MaxBatch: 4}.from(texttest.Generator()), Model{Name: "e"}.from(texttest.Embedder()))
	const hello = `"messages": [{"role": "user", "content": "hi"}]`
	for _, test := range []struct {
		line, body string
		status     int
		want       string
	}{
		{completeLine, `{"prompt": "w", "n": 1, "user": "u", "seed": null}`, 200, `"finish_reason":"stop","index":0,"logprobs":null,"text":"xyz"`},
		{completeLine, `{"prompt": "wxyz!", "max_tokens": 2}`, 200, `"completion_tokens":2,"prompt_tokens":5,"prompt_tokens_details":{"cached_tokens":4}`},
		{completeLine, `{"prompt": [[121]], "max_tokens": 3, "ignore_eos": true}`, 200, `"finish_reason":"length","index":0,"logprobs":null,"text":"za"`},
		{completeLine, `{"prompt": ["a"], "stop": "de"}`, 200, `"text":"bc"`},
		{completeLine, `{"prompt": "a", "max_tokens": 1, "logit_bias": {"33": 9}}`, 200, `"text":"!"`},
		{completeLine, `{"prompt": "a", "max_tokens": 3, "temperature": 99, "top_p": 0}`, 200, `"text":"bcd"`},
		{completeLine, `{"prompt": "a", "max_tokens": 1, "logprobs": 1}`, 200, `"tokens":["b"],"top_logprobs":[{"b":-1.21`},
		{completeLine, `{"prompt": "y", "stream": true}`, 200, "\"usage\":null}\n\ndata: [DONE]\n\n"},
		{chatLine, `{` + hello + `}`, 200, `"message":{"content":"xyz","role":"assistant"}`},
		{chatLine, `{"messages": [{"role": "developer", "content": [{"type": "text", "text": "<end>"}]}]}`, 200, `"prompt_tokens":16`},
		{chatLine, `{` + hello + `, "response_format": {"type": "json_schema", "json_schema": {"schema": {"const": [1]}}}}`, 200, `"content":" [1]"`},

		{completeLine, `{"model": "e", "prompt": "a"}`, 404, "that is a generator"},
		{completeLine, `{}`, 400, "want one text"},
		{completeLine, `{"prompt": ["a", "b"]}`, 400, "want one text"},
		{completeLine, `{"prompt": [128], "stream": true}`, 400, "want 0 to 127"},
		{completeLine, `{"prompt": "` + strings.Repeat("a", 256) + `"}`, 400, "the prompt has 256 tokens"},
		{completeLine, `{"prompt": "a", "n": 2}`, 400, `\"n\" is 2, which is not supported`},
		{completeLine, `{"prompt": "a", "typical_p": 0.5}`, 400, "not supported"},
		{completeLine, `{"prompt": "a", "max_tokens": 0}`, 400, "want 1 or more"},
		{completeLine, `{"prompt": "a", "temperature": "hot"}`, 400, "wrong type"},
		{completeLine, `{"prompt": "a", "top_p": 2}`, 400, "top-p is 2"},
		{chatLine, `{"messages": []}`, 400, "want one or more"},
		{chatLine, `{` + hello + `, "tools": [{}]}`, 400, "not supported"},
		{chatLine, `{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}`, 400, "want text"},
		{chatLine, `{` + hello + `, "stop": "}", "response_format": {"type": "json_object"}}`, 400, "decides where an answer ends"},
		{inferLine, `{}`, 400, "generates text"},
	} {
		f.expect(f.send(t.Context(), test.line, test.body), test.status, test.want)
	}
}

// interrupting calls a function at each event.
type interrupting struct {
	*httptest.ResponseRecorder
	flushed func()
}

func (w interrupting) Flush() { w.flushed() }

func (f *fixture) streamWith(ctx context.Context, flushed func()) string {
	w := interrupting{httptest.NewRecorder(), flushed}
	f.ServeHTTP(w, httptest.NewRequestWithContext(ctx, "POST", "/v1/completions", strings.NewReader(`{"prompt": "a", "stream": true}`)))
	return w.Body.String()
}

func TestAClientThatLeavesFreesItsCache(t *testing.T) {
	f := start(t, Config{}, Model{Concurrency: 1}.from(texttest.Generator()))
	for range 100 {
		ctx, leave := context.WithCancel(t.Context())
		f.streamWith(ctx, leave)
	}
	f.expectMetric("requests_total", `,code="499"`, 100)
	if held := f.endpoint().newest.Load().model.Usage().States; held != 0 {
		t.Errorf("%d bytes of caches are held, want none", held)
	}
}

func TestAStreamHoldsUpNobodyAndEndsAtTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Config{Timeout: time.Minute}, Model{Concurrency: 1}.from(texttest.Generator()))
		got := f.streamWith(t.Context(), func() {
			f.expect(f.send(t.Context(), completeLine, `{"prompt": "x"}`), 200, `"text":"yz"`)
			time.Sleep(25 * time.Second)
		})
		if strings.Count(got, `"text"`) != 3 || !strings.Contains(got, `data: {"error"`) || strings.Contains(got, "[DONE]") {
			t.Errorf("got %s, want three tokens and an error", got)
		}
	})
}

func TestAnswersSharePassesWhateverTheConcurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var most atomic.Int64
		slow := tenon.Observe(func(e tenon.Event) {
			if e.Operator == "FC" {
				most.Store(max(most.Load(), int64(e.Out[0].Dims()[1])))
				time.Sleep(time.Millisecond)
			}
		})
		f := start(t, Config{}, Model{Concurrency: 1, Options: []tenon.Option{slow, tenon.Threads(1)}}.from(texttest.Generator()))
		var clients sync.WaitGroup
		for range 5 {
			clients.Go(func() {
				f.expect(f.send(t.Context(), completeLine, `{"prompt": "-a"}`), 200, `"text":"bcdefghijklmnopqrstuvwxyz"`)
			})
		}
		clients.Wait()
		if most.Load() != 5 {
			t.Errorf("a pass had at most %d rows, want one for each of 5 clients", most.Load())
		}
	})
}

func TestAReloadClosesAGeneratorThatKeptCaches(t *testing.T) {
	f := start(t, Config{}, Model{}.from(texttest.Generator()))
	f.expect(f.send(t.Context(), completeLine, `{"prompt": "x"}`), 200, `"text":"yz"`)
	old := f.endpoint().newest.Load().model
	must(t, f.Reload())
	if _, err := old.Run(t.Context(), nil); !errors.Is(err, tenon.ErrClosed) {
		t.Errorf("got %v from the old model, want it closed", err)
	}
	f.expect(f.send(t.Context(), completeLine, `{"prompt": "x"}`), 200, `"text":"yz"`)
}

// repeater is a decoder that takes embeddings, and repeats what its embedding model makes of the last token: the one so many ids on.
func repeater(shift int) texttest.Folder {
	decoder, embedder := onnxtest.New(21), onnxtest.New(21)
	decoder.Output("logits", decoder.Op("Relu", nil, decoder.Input("inputs_embeds", tensor.Float32, "batch", "sequence", 128)))
	table := make([]float32, 128*128)
	for id := range 128 {
		table[id*128+(id+shift)%128] = 1
	}
	ids := embedder.Input("input_ids", tensor.Int64, "batch", "sequence")
	embedder.Output("inputs_embeds", embedder.Op("Gather", nil, embedder.Constant(tensor.Of(table, 128, 128)), ids))
	return texttest.Generator().With("onnx/model.onnx", string(decoder.Bytes())).With("onnx/embed_tokens.onnx", string(embedder.Bytes()))
}

func TestTheModelThatEmbedsIsWatchedAndClosed(t *testing.T) {
	folder := repeater(1).Write(t, filepath.Join(t.TempDir(), "m"))
	f := start(t, Config{}, Model{Path: folder, Poll: time.Millisecond})
	const request = `{"prompt": "a", "max_tokens": 2, "temperature": 0}`
	f.expect(f.send(t.Context(), completeLine, request), 200, `"text":"bc"`)
	old, held := f.endpoint().newest.Load(), f.modelMemory.Usage().Weights
	next := repeater(2)
	sums := fmt.Sprintf("%x  model.onnx\n%x  embed_tokens.onnx\n", sha256.Sum256(next["onnx/model.onnx"]), sha256.Sum256(next["onnx/embed_tokens.onnx"]))
	must(t, os.WriteFile(filepath.Join(folder, "onnx/embed_tokens.onnx"), next["onnx/embed_tokens.onnx"], 0o600))
	must(t, os.WriteFile(filepath.Join(folder, "onnx/SHA256SUMS"), []byte(sums), 0o600))
	eventually(t, "a reload", func() bool { return f.endpoint().newest.Load() != old })
	eventually(t, "the old weights to go", func() bool { return f.modelMemory.Usage().Weights == held })
	f.expect(f.send(t.Context(), completeLine, request), 200, `"text":"ce"`)
	runtime.KeepAlive(old) // or the collector might have freed them
}
