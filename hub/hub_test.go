package hub

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/hub/hubtest"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// modelWith returns an ONNX file of over 100 kB that has weights at these locations.
func modelWith(locations ...string) []byte {
	b := onnxtest.New(21)
	b.Output("y", b.Constant(tensor.Of(slices.Repeat([]float32{1, 2, 3}, 10_000), 30_000)))
	for _, location := range locations {
		b.External(location, 0, tensor.Float32, 1)
	}
	return b.Bytes()
}

func repository() hubtest.Files {
	return hubtest.Files{
		"README.md":                 []byte("# A model"),
		"config.json":               []byte(`{"model_type": "bert"}`),
		"tokenizer.json":            []byte(`{"version": "1.0"}`),
		"modules.json":              []byte(`[{"path": ""}, {"path": "1_Pooling"}, {"path": "2_Dense"}, {"path": "3_Normalize"}]`),
		"1_Pooling/config.json":     []byte(`{"pooling_mode_cls_token": true}`),
		"2_Dense/config.json":       []byte(`{"bias": true}`),
		"2_Dense/model.safetensors": []byte("dense"),
		"2_Dense/pytorch_model.bin": []byte("pickle"),
		"model.safetensors":         []byte("weights"),
		"onnx/model.onnx":           modelWith(),
		"onnx/model_q4.onnx":        modelWith("model_q4.onnx_data", "odd name #7"),
		"onnx/model_q4.onnx_data":   []byte("four"),
		"onnx/odd name #7":          []byte("bits"),
		"openvino/model.xml":        []byte("<net/>"),
	}
}

var companions = []string{"1_Pooling/config.json", "2_Dense/config.json", "2_Dense/model.safetensors", "config.json", "modules.json", "tokenizer.json"}

func publish(t *testing.T) (server *hubtest.Server, commit string) {
	server = hubtest.Start(t)
	return server, server.Publish("acme/tiny", "main", repository())
}

func impatient(s *settings) { s.pause = time.Millisecond }

func mustGet(t *testing.T, name string, options ...Option) string {
	t.Helper()
	folder, err := Get(t.Context(), name, append(options, impatient)...)
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

// expectFiles wants a folder to hold just these files of the repository.
func expectFiles(t *testing.T, folder string, names ...string) {
	t.Helper()
	var found []string
	fsys := os.DirFS(folder)
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		found = append(found, name)
		data, err := fs.ReadFile(fsys, name)
		if !bytes.Equal(data, repository()[name]) {
			t.Errorf("%s holds %.20q", name, data)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(names)), found); diff != "" {
		t.Error(diff)
	}
}

func expectModel(t *testing.T, folder string) {
	t.Helper()
	expectFiles(t, folder, append(companions, "onnx/model.onnx")...)
}

func TestOnlyWhatIsNeededIsFetched(t *testing.T) {
	tests := []struct {
		name   string
		option Option
		want   []string
	}{
		{"the default model", Variant(""), append(companions, "onnx/model.onnx")},
		{"a variant with its data", Variant("q4"), append(companions, "onnx/model_q4.onnx", "onnx/model_q4.onnx_data", "onnx/odd name #7")},
		{"one file", Files("tokenizer.json"), []string{"tokenizer.json"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, commit := publish(t)
			folder := mustGet(t, "acme/tiny", test.option)
			if want := filepath.Join(os.Getenv("HF_HOME"), "hub", "models--acme--tiny", "snapshots", commit); folder != want {
				t.Errorf("the folder is %s, want %s", folder, want)
			}
			expectFiles(t, folder, test.want...)
		})
	}
}

func TestADecodersNetworksAreFetched(t *testing.T) {
	for _, test := range []struct{ config, variant, want string }{
		{`{"model": {"decoder": {"filename": "text.onnx"}, "embedding": {"filename": "words.onnx"}}}`, "", "genai_config.json text.onnx words.data words.onnx"},
		{`{"model": {"decoder": {"filename": "../text.onnx"}}}`, "", "genai_config.json onnx/decoder_model_merged.onnx onnx/embed_tokens.onnx"},
		{`{}`, "q4", "genai_config.json onnx/decoder_model_merged_q4.onnx onnx/embed_tokens_q4.onnx"},
	} {
		files := hubtest.Files{"genai_config.json": []byte(test.config), "words.onnx": modelWith("words.data"), "words.data": []byte("four")}
		for _, name := range strings.Fields("text vision onnx/decoder_model_merged onnx/decoder_model_merged_q4 onnx/embed_tokens onnx/embed_tokens_q4") {
			files[name+".onnx"] = modelWith()
		}
		hubtest.Start(t).Publish("acme/decoder", "main", files)
		folder := mustGet(t, "acme/decoder", Variant(test.variant))
		got := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool {
			_, err := os.Stat(filepath.Join(folder, name))
			return err != nil
		})
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %v, want %s", test.config, got, test.want)
		}
	}
}

func TestRevisions(t *testing.T) {
	server, first := publish(t)
	mustGet(t, "acme/tiny")
	server.Requests()
	mustGet(t, "acme/tiny@"+first)
	if got := server.Requests(); got != nil {
		t.Errorf("a commit in the cache made the requests %v", got)
	}

	changed := repository()
	changed["config.json"] = []byte("{}")
	second := server.Publish("acme/tiny", "refs/pr/1", changed)
	if got := filepath.Base(mustGet(t, "acme/tiny@refs/pr/1")); got != second {
		t.Errorf("the pull request is at %s, want %s", got, second)
	}
	var fetched []string
	for _, r := range server.Requests() {
		if _, file, ok := strings.Cut(r.Path, "/resolve/"+second+"/"); ok {
			fetched = append(fetched, file)
		}
	}
	if !slices.Equal(fetched, []string{"config.json"}) {
		t.Errorf("fetched %q, want only the file that changed", fetched)
	}
	if got := filepath.Base(mustGet(t, "acme/tiny")); got != first {
		t.Errorf("main is at %s, want %s", got, first)
	}
}

func TestOffline(t *testing.T) {
	server, _ := publish(t)
	mustGet(t, "acme/tiny")
	server.Requests()
	t.Setenv("HF_HUB_OFFLINE", "yes")
	expectModel(t, mustGet(t, "acme/tiny"))
	for name, option := range map[string]Option{"acme/tiny": Variant("q4"), "acme/tiny@v2": Variant(""), "acme/other": Variant("")} {
		if _, err := Get(t.Context(), name, option); !errors.Is(err, ErrNotCached) {
			t.Errorf("%s: got %v, want %v", name, err, ErrNotCached)
		}
	}
	if got := server.Requests(); got != nil {
		t.Errorf("made the requests %v", got)
	}
}

func TestTheCacheStandsInForAHubThatIsDown(t *testing.T) {
	server, _ := publish(t)
	mustGet(t, "acme/tiny")
	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
	expectModel(t, mustGet(t, "acme/tiny"))
	_, err := Get(t.Context(), "acme/tiny", Variant("q4"))
	if !errors.Is(err, ErrNotCached) || !strings.Contains(err.Error(), "502") {
		t.Errorf("got %v, want %v and the status", err, ErrNotCached)
	}
}

func TestAnUpdateThatIsBrokenOffLeavesTheOldCommit(t *testing.T) {
	server, first := publish(t)
	mustGet(t, "acme/tiny")
	changed := repository()
	changed["onnx/model.onnx"] = modelWith("lost")
	server.Publish("acme/tiny", "main", changed)
	if _, err := Get(t.Context(), "acme/tiny"); !errors.Is(err, ErrNotFound) {
		t.Fatalf("got %v, want %v", err, ErrNotFound)
	}
	if got := filepath.Base(mustGet(t, "acme/tiny", Offline(true))); got != first {
		t.Errorf("main is at %s, want %s", got, first)
	}
}

func TestTheTokenStaysWithTheEndpoint(t *testing.T) {
	server, _ := publish(t)
	server.Protect("acme/tiny", "hf_secret")
	if _, err := Get(t.Context(), "acme/tiny"); !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), "HF_TOKEN") {
		t.Errorf("with no token: got %v", err)
	}
	server.Requests()
	t.Setenv("HF_TOKEN", "hf_secret")
	expectModel(t, mustGet(t, "acme/tiny"))
	got := map[bool]string{}
	for _, r := range server.Requests() {
		got[r.Storage] = max(got[r.Storage], r.Authorization)
	}
	if diff := cmp.Diff(map[bool]string{false: "Bearer hf_secret", true: ""}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheEnvironment(t *testing.T) {
	hubtest.Start(t)
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "token"), []byte("stored\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	tests := []struct {
		name         string
		variables    map[string]string
		cache, token string
	}{
		{"the default", map[string]string{}, home + "/.cache/huggingface/hub", ""},
		{"XDG", map[string]string{"XDG_CACHE_HOME": "/x"}, "/x/huggingface/hub", ""},
		{"a login", map[string]string{"HF_HOME": "~"}, home + "/hub", "stored\n"},
		{"variables win", map[string]string{"HF_HOME": home, "HF_HUB_CACHE": "/c", "HF_TOKEN": "given"}, "/c", "given"},
		{"no implicit token", map[string]string{"HF_HOME": home, "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, home + "/hub", ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			variables := map[string]string{"HOME": home, "USERPROFILE": home, "HF_HOME": "", "XDG_CACHE_HOME": ""}
			maps.Copy(variables, test.variables)
			for name, value := range variables {
				t.Setenv(name, value)
			}
			if s := fromEnvironment(); filepath.Clean(s.cacheFolder) != filepath.Clean(test.cache) || s.token != test.token {
				t.Errorf("got %s and %q, want %s and %q", s.cacheFolder, s.token, test.cache, test.token)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	tests := []struct {
		name, model string
		files       hubtest.Files
		option      Option
		want        string
	}{
		{name: "no such model", model: "acme/huge", want: "acme/huge: the model is not found"},
		{name: "no such revision", model: "acme/tiny@v9", want: "the revision is not found"},
		{name: "no such variant", files: repository(), option: Variant("q8"), want: "acme/tiny has no model_q8.onnx; its variants are model, q4"},
		{name: "only safetensors", files: hubtest.Files{"model.safetensors": nil}, want: "optimum-cli export onnx --model acme/tiny"},
		{name: "no model in the file", files: hubtest.Files{"model.onnx": []byte("<html>")}, want: "this is no ONNX model"},
		{name: "a name that climbs", model: "../tiny", want: "no model's name"},
		{name: "a name of three parts", model: "a/b/c", want: "no model's name"},
		{name: "a revision that climbs", model: "acme/tiny@../../x", want: "want a branch, a tag or a commit"},
		{name: "a file that climbs", files: hubtest.Files{"../x.json": nil}, option: Files("../x.json"), want: "want a path inside"},
		{name: "a module that climbs", files: hubtest.Files{"modules.json": []byte(`[{"path": "../.."}]`)}, want: "want one inside"},
		{name: "data that climbs", files: hubtest.Files{"model.onnx": modelWith(`..\..\x`)}, want: "want a path inside"},
		{name: "data at the root", files: hubtest.Files{"model.onnx": modelWith("/x")}, want: "want a path inside"},
		{name: "an endpoint with no scheme", option: Endpoint("127.0.0.1"), want: "want a URL"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			hubtest.Start(t).Publish("acme/tiny", "main", test.files)
			if test.option == nil {
				test.option = Variant("")
			}
			if test.model == "" {
				test.model = "acme/tiny"
			}
			_, err := Get(t.Context(), test.model, test.option)
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestAnswersThatAreRefused(t *testing.T) {
	tests := []struct {
		name, route, code string
		status            int
		body, want        string
	}{
		{"a commit that climbs", "/revision/", "", 200, `{"sha": "../../x"}`, "want 40 hexadecimal digits"},
		{"a hash that climbs", "/tree/", "", 200, `[{"type": "file", "path": "model.onnx", "oid": "../../x"}]`, "want one in hexadecimal"},
		{"a portal's page", "/revision/", "", 200, "<html>", "reading the answer"},
		{"a gated model", "/resolve/", "GatedRepo", 403, "", "accept its terms at"},
		{"a server that stays down", "/", "", 503, "", "503 Service Unavailable"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			server, _ := publish(t)
			server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if !strings.Contains(r.URL.Path, test.route) {
					return false
				}
				w.Header().Set("X-Error-Code", test.code)
				http.Error(w, test.body, test.status)
				return true
			})
			_, err := Get(t.Context(), "acme/tiny", impatient)
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestWaitingForALockEndsWithTheContext(t *testing.T) {
	_, commit := publish(t)
	mustGet(t, "acme/tiny", Files("config.json"))
	cache := repoCache{filepath.Join(os.Getenv("HF_HOME"), "hub"), "models--acme--tiny"}
	lock, err := cache.lock(t.Context(), cache.readTree(commit)["tokenizer.json"])
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := Get(ctx, "acme/tiny", Files("tokenizer.json")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want to wait until the deadline", err)
	}
}

func TestTheTokenDoesNotGoToAnotherPort(t *testing.T) {
	server, _ := publish(t)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "" {
			t.Errorf("the other port got %q", got)
		}
		_, _ = w.Write(repository()["config.json"])
	}))
	defer other.Close()
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.Contains(r.URL.Path, "/resolve/") {
			return false
		}
		http.Redirect(w, r, other.URL, http.StatusFound)
		return true
	})
	expectFiles(t, mustGet(t, "acme/tiny", Token("hf_secret"), Files("config.json")), "config.json")
}
