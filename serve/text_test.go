package serve

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/text/texttest"
)

// from returns m, to be read from this folder, and named "m" if it has no name.
func (m Model) from(folder texttest.Folder) Model {
	if m.Name == "" {
		m.Name = "m"
	}
	m.Path, m.FS = ".", folder.FS()
	return m
}

func (f *fixture) embed(body string) *httptest.ResponseRecorder {
	return f.send(f.t.Context(), "POST /v1/embeddings", body)
}

func inputs(texts ...string) string {
	body, _ := json.Marshal(object{"input": texts})
	return string(body)
}

var tooLong = strings.Repeat("dog ", texttest.MaxTokens)

func TestTextRoutes(t *testing.T) {
	f := start(t, Config{MaxBodyBytes: 1 << 16},
		Model{}.from(texttest.Embedder()), Model{Name: "r"}.from(texttest.Reranker()), Model{Name: "plain"}.with(scaler(2)))
	const embed, rerank = "POST /v1/embeddings", "POST /v1/rerank"
	tests := []struct {
		line, body string
		status     int
		want       string
	}{
		{embed, `{"model": "m", "input": ["Cats sit", "cat"], "user": "u"}`, 200, `{"object":"list","model":"m","usage":{"prompt_tokens":8,"total_tokens":8},` +
			`"data":[{"object":"embedding","index":0,"embedding":[0.6,0.8]},{"object":"embedding","index":1,"embedding":[1,0]}]}`},
		{embed, `{"model": "owner/m", "input": "cat", "encoding_format": "base64"}`, 200, `"embedding":"AACAPwAAAAA="`},
		{embed, `{"input": "cats sit", "dimensions": 1}`, 200, `"embedding":[1]`},
		{embed, `{"input": "", "prompt_name": "query"}`, 200, `"embedding":[0.70710677,0.70710677]`},
		{embed, inputs(tooLong), 200, `"embedding":[0,1],"truncated":true`},
		{embed, `{"truncate": false, "input": ["cat", "` + tooLong + `"]}`, 400, "text 1 is longer than the 8 tokens"},
		{embed, `{"model": "x", "input": "cat"}`, 404, `{"error":{"code":null,"message":"there is no model \"x\"`},
		{embed, `{"model": "r", "input": "cat"}`, 404, "that is an embedder"},
		{embed, `{"input": []}`, 400, `"type":"invalid_request_error"`},
		{embed, `{"input": [[1, 2]]}`, 400, "token ids"},
		{embed, `{"input": ["a", null]}`, 400, "text 1 is null"},
		{embed, `{"input": "a", "dimensions": 3}`, 400, "want 1 to 2"},
		{embed, `{"input": "a", "dimensions": "3"}`, 400, `a JSON string in the place of \"dimensions\"`},
		{embed, `{"input": "a", "prompt_name": "poem"}`, 400, "there is no prompt"},
		{embed, `{"input": "a", "encoding_format": "hex"}`, 400, "want float or base64"},
		{embed, `{"input": "a"`, 400, "not JSON"},
		{embed, inputs(make([]string, 2049)...), 400, "more than 2048 texts"},
		{embed, inputs(strings.Repeat("a", 1<<16)), 413, "past the limit"},
		{"GET /v1/embeddings", "", 405, "want POST"},

		{rerank, `{"query": "cat", "documents": ["dog", {"text": "cat"}]}`, 200,
			`"total_tokens":10},"results":[{"index":1,"relevance_score":0.7310586},{"index":0,"relevance_score":0.5}]}`},
		{rerank, `{"query": "dog", "documents": ["cat", "sit", "cat"], "top_n": 1, "return_documents": true}`, 200, `"document":{"text":"sit"}}]}`},
		{rerank, `{"documents": ["cat"]}`, 400, `\"query\" is missing`},
		{rerank, `{"query": "a", "documents": ["cat"], "top_n": 0}`, 400, "want 1 or more"},

		{"GET /v1/models", "", 200, `"id":"r","object":"model","owned_by":"tenon"}],"object":"list"}`},
		{"GET /v1/models/owner/m", "", 200, `"id":"m"`},
		{"GET /v1/models/plain", "", 404, `want one of [\"m\" \"r\"]`},
		{"GET /v2/models/m", "", 200, "last_hidden_state"},
	}
	for _, test := range tests {
		f.expect(f.send(t.Context(), test.line, test.body), test.status, test.want)
	}
	f.expectMetric("requests_total", `,code="200"`, 5)
	if held := f.memory.Held(); held != 0 {
		t.Errorf("%d bytes are still held", held)
	}
}

func TestSeveralEmbeddersAreToldApartByName(t *testing.T) {
	f := start(t, Config{}, Model{}.from(texttest.Embedder()), Model{Name: "r"}.from(texttest.Reranker()),
		Model{Name: "max", Text: Text{Pooling: "max", RefuseLong: true}}.from(texttest.Embedder().Without("modules.json")))
	f.expect(f.embed(`{"model": "m", "input": "cats sit"}`), 200, "[0.6,0.8]")
	f.expect(f.embed(`{"model": "max", "input": "cats sit"}`), 200, "[3,3]")
	f.expect(f.embed(`{"model": "max", "input": "`+tooLong+`"}`), 400, "longer than")
	f.expect(f.embed(`{"model": "max", "input": "`+tooLong+`", "truncate": true}`), 200, "[0,4]")
	f.expect(f.embed(`{"model": "r", "input": "cat"}`), 400, "is not an embedder")
	f.expect(f.embed(`{"model": "x", "input": "cat"}`), 404, "there is no model")
	f.expect(f.embed(`{"input": "cat"}`), 400, `there are [\"m\" \"max\"]`)
}

func TestALargeRequestKeepsItsOrder(t *testing.T) {
	n := texttest.NewNetwork()
	wide := n.Op("Concat", map[string]any{"axis": 2}, slices.Repeat([]string{n.States}, 40)...) // so that the response has several pieces
	f := start(t, Config{}, Model{Text: Text{Pooling: "mean"}}.from(n.Folder("last_hidden_state", wide)))
	texts := make([]string, 2048)
	for i := range texts {
		texts[i] = strings.Repeat("cat ", i%7)
	}
	var response struct {
		Data []struct{ Embedding []float32 }
	}
	must(t, json.Unmarshal(f.embed(inputs(texts...)).Body.Bytes(), &response))
	for i := range texts {
		if got, want := response.Data[i].Embedding[0], float32(3*float64(i%7)/float64(i%7+2)); got != want {
			t.Fatalf("text %d gives %v, want %v", i, got, want)
		}
	}
}

func TestTextsOfDifferentLengthsAreJoinedAndFailAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := texttest.NewNetwork()
		sums := n.Sum(n.States, n.Mask)
		ones := n.Op("Div", nil, sums, sums) // NaN where a sum is 0
		f := start(t, Config{}, Model{BatchDelay: time.Second}.from(n.Folder("sentence_embedding", n.Op("Mul", nil, sums, ones))))
		var clients sync.WaitGroup
		for text, want := range map[string]string{"cats": "[3,1]", "cat dog sit": "[3,7]", "query": "[5,5]"} {
			clients.Go(func() { f.expect(f.embed(inputs(text)), 200, want) })
		}
		clients.Wait()
		f.expectMetric("batch_requests_count", "", 1)
		f.expectMetric("batch_requests_sum", "", 3)

		clients.Go(func() { f.expect(f.embed(inputs("cats")), 200, "[3,1]") })
		f.expect(f.embed(inputs("cats", "cat")), 422, "text 1: the model gives NaN")
		clients.Wait()
	})
}

func TestTextsKeepToTheMemoryForRequests(t *testing.T) {
	f := start(t, Config{MaxMemoryBytes: 1 << 20}, Model{}.from(texttest.Embedder()))
	f.expect(f.embed(inputs(strings.Repeat("a ", 1000))), 200, "embedding")
	f.expect(f.embed(inputs(strings.Repeat("a ", 20_000))), 413, "too much memory")
}

// startSlowEmbedder serves a model that takes 20 ms for a run, on two threads. It returns a request of so many long texts.
func startSlowEmbedder(t *testing.T, config Config, texts int) (*fixture, string) {
	slow := tenon.Observe(func(tenon.Event) { time.Sleep(20 * time.Millisecond) })
	model := Model{Concurrency: 2, Text: Text{MaxTokens: 256}, Options: []tenon.Option{tenon.Threads(1), slow}}
	return start(t, config, model.from(texttest.Embedder())), inputs(slices.Repeat([]string{strings.Repeat("cat ", 200)}, texts)...)
}

func TestUnderOverloadMostLargeTextRequestsThatFitAreAnsweredInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, body := startSlowEmbedder(t, Config{MaxWait: 500 * time.Millisecond}, 20) // of which 5 fit in a second
		got := offer(100, 50*time.Millisecond, func(ctx context.Context) int { return f.send(ctx, "POST /v1/embeddings", body).Code })
		if got.answered < 24 || got.lost > 2 {
			t.Errorf("%d were answered, %d refused and %d lost, want 25 or so answered and the rest refused", got.answered, len(got.refusals), got.lost)
		}
	})
}

func TestAQueryDoesNotWaitForLargeRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, body := startSlowEmbedder(t, Config{Timeout: 2 * time.Second}, 400)
		var clients sync.WaitGroup
		for range 2 {
			clients.Go(func() { f.expect(f.embed(body), http.StatusGatewayTimeout, "within the timeout") })
		}
		time.Sleep(time.Second)
		begun := time.Now()
		f.expect(f.embed(inputs("cat")), 200, "[1,0]")
		if took := time.Since(begun); took > 200*time.Millisecond {
			t.Errorf("the query took %v of simulated time", took)
		}
		clients.Wait()
	})
}

func TestAFolderIsStillServedAsTensors(t *testing.T) {
	nested := texttest.Embedder()
	flat := nested.With("model.onnx", string(nested["onnx/model.onnx"])).Without("onnx/model.onnx")
	tests := []struct {
		name   string
		folder texttest.Folder
		models []string // under /v2
		status int
		want   string
	}{
		{"onnx/model.onnx", nested, []string{"pets", "onnx"}, 200, "[1,0]"},
		{"model.onnx and another", flat.With("other.onnx", string(scaler(2))), []string{"pets", "other"}, 200, "[1,0]"},
		{"a folder that is not understood", flat.With("1_Pooling/config.json", `{"median": true}`), []string{"pets"}, 400, "unknown field"},
		{"no tokenizer", flat.Without("tokenizer.json"), []string{"pets"}, 400, "not an embedder"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			f := start(t, Config{}, Model{Path: test.folder.Write(t, filepath.Join(t.TempDir(), "pets"))})
			for _, name := range test.models {
				f.expect(f.get("/v2/models/"+name), 200, "inputs")
			}
			f.expect(f.embed(`{"model": "pets", "input": "cat"}`), test.status, test.want)
		})
	}
}

func TestTextFoldersThatCannotBeServed(t *testing.T) {
	plain := texttest.Embedder()
	for want, m := range map[string]Model{
		"optimum-cli export onnx": {Path: ".", FS: plain.Without("onnx/model.onnx").With("model.safetensors", "").FS()},
		"has no model_q4.onnx":    {Path: ".", FS: plain.FS(), Text: Text{Variant: "q4"}},
		"unknown field":           Model{}.from(plain.With("1_Pooling/config.json", `{"median": true}`)),
		"a reranker has 1":        Model{}.from(texttest.Classifier()),
	} {
		if _, err := New(Config{Logger: quiet}, m); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAChangedSettingIsReloadedAndABadOneIsNot(t *testing.T) {
	folder := texttest.Embedder().Write(t, filepath.Join(t.TempDir(), "m"))
	f := start(t, Config{}, Model{Path: folder, Poll: time.Millisecond})
	setPooling := func(config string) {
		must(t, os.WriteFile(filepath.Join(folder, "1_Pooling", "config.json"), []byte(config), 0o666))
	}
	setPooling(`{"pooling_mode": "max"}`)
	eventually(t, "the new pooling", func() bool { return strings.Contains(f.embed(inputs("cats sit")).Body.String(), "[0.70710677,") })
	setPooling(`{"pooling_mode": "median"}`)
	eventually(t, "the failure", func() bool { return strings.Contains(f.log(), "median") })
	f.expect(f.embed(inputs("cats sit")), 200, "[0.70710677,")
}

func TestWithOpenAIsClient(t *testing.T) {
	python := os.Getenv("TENON_CLIENTS_PYTHON")
	if python == "" {
		t.Skip("TENON_CLIENTS_PYTHON does not name a Python that has openai")
	}
	address, stop := start(t, Config{}, Model{Name: "pets"}.from(texttest.Embedder()), Model{Name: "judge"}.from(texttest.Reranker()),
		Model{Name: "abc"}.from(texttest.Generator())).listen()
	out, err := exec.CommandContext(t.Context(), python, "testdata/openai_client.py", address).CombinedOutput()
	if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	must(t, stop())
}
