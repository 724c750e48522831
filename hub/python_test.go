package hub

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func TestWithHuggingFacesClient(t *testing.T) {
	python := os.Getenv("TENON_CLIENTS_PYTHON")
	if python == "" {
		t.Skip("TENON_CLIENTS_PYTHON does not name a Python that has huggingface_hub")
	}
	server, commit := publish(t)
	server.Protect("acme/tiny", "hf_secret")
	t.Setenv("HF_TOKEN", "hf_secret")
	t.Setenv("HF_HUB_DISABLE_TELEMETRY", "1")
	t.Setenv("HF_HUB_DISABLE_PROGRESS_BARS", "1")
	run := func(t *testing.T, args ...string) {
		out, err := exec.CommandContext(t.Context(), python, append([]string{"testdata/hub_client.py"}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}

	t.Run("Tenon reads its cache", func(t *testing.T) {
		t.Setenv("HF_HOME", t.TempDir())
		run(t, "download")
		all := slices.Collect(maps.Keys(repository()))
		expectFiles(t, mustGet(t, "acme/tiny", Offline(true)), all...)
		// Older clients store no list of files.
		if err := os.RemoveAll(filepath.Join(os.Getenv("HF_HOME"), "hub/models--acme--tiny/trees")); err != nil {
			t.Fatal(err)
		}
		expectFiles(t, mustGet(t, "acme/tiny", Offline(true), Variant("q4")), all...)
		server.Requests()
		mustGet(t, "acme/tiny")
		if got := rangesAsked(server); got != nil {
			t.Error("the model was downloaded again")
		}
	})

	t.Run("it reads Tenon's cache", func(t *testing.T) {
		t.Setenv("HF_HOME", t.TempDir())
		mustGet(t, "acme/tiny")
		server.Requests()
		run(t, append([]string{"read", commit, "onnx/model.onnx"}, companions...)...)
		if got := rangesAsked(server); got != nil {
			t.Error("the model was downloaded again")
		}
		expectFiles(t, mustGet(t, "acme/tiny", Offline(true)), slices.Collect(maps.Keys(repository()))...)
	})
}
