package tenon_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// externalModel gives the two bytes at an offset of an external file.
func externalModel(location string, offset int64) []byte {
	b := onnxtest.New(21)
	b.Output("y", b.External(location, offset, tensor.Uint8, 2))
	return b.Bytes()
}

func writeFile(t *testing.T, name string, data []byte) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, data, 0o600)); err != nil {
		t.Fatal(err)
	}
}

func link(t *testing.T, target, name string) {
	t.Helper()
	if err := os.Symlink(target, name); err != nil {
		t.Skipf("this system makes no symbolic links: %v", err)
	}
}

func TestExternalDataStaysInTheModelsFolder(t *testing.T) {
	root := t.TempDir()
	name, outside := filepath.Join(root, "model", "m.onnx"), filepath.Join(root, "outside.bin")
	writeFile(t, outside, []byte{9, 9, 9})
	writeFile(t, filepath.Join(root, "model", "data", "w.bin"), []byte{1, 2, 3})
	link(t, outside, filepath.Join(root, "model", "link.bin"))
	for _, c := range []struct {
		location string
		offset   int64
		err      string
	}{
		{"data/w.bin", 1, ""},
		{`.\data\w.bin`, 1, ""},
		{"data/w.bin", 2, `"data/w.bin" has 3 bytes, want 2 from offset 2`},
		{"../outside.bin", 0, "want a path inside the model's folder"},
		{outside, 0, "want a path inside the model's folder"},
		{"link.bin", 0, "a link that leaves the model's folder"},
		{"data", 0, "is a folder"},
		{"absent.bin", 0, "absent.bin"},
	} {
		writeFile(t, name, externalModel(c.location, c.offset))
		model, err := tenon.Open(name)
		switch {
		case c.err == "" && err == nil:
			expectValue(t, runModel(t, model, nil)["y"], tensor.Vector[uint8](2, 3))
		case c.err == "" || err == nil || !strings.Contains(err.Error(), c.err):
			t.Errorf("%s: got error %v, want %q", c.location, err, c.err)
		}
	}
}

func TestAModelAndItsDataMayBeLinksIntoOneCache(t *testing.T) {
	cache, folder := t.TempDir(), t.TempDir()
	writeFile(t, filepath.Join(cache, "a"), externalModel("w.bin", 0))
	writeFile(t, filepath.Join(cache, "b"), []byte{4, 5})
	link(t, filepath.Join(cache, "a"), filepath.Join(folder, "m.onnx"))
	link(t, filepath.Join(cache, "b"), filepath.Join(folder, "w.bin"))
	model, err := tenon.Open(filepath.Join(folder, "m.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	expectValue(t, runModel(t, model, nil)["y"], tensor.Vector[uint8](4, 5))
}

// In Hugging Face's cache a snapshot links to its repository's blobs, each of which may link to one that all repositories share.
func TestBlobsThatRepositoriesShare(t *testing.T) {
	modelHash, dataHash := strings.Repeat("a", 64), strings.Repeat("b", 64)
	neighbour := "aa" + dataHash[2:]
	for _, c := range []struct {
		name, snapshot, blob string // where the data's two links lead
		allowed              bool
	}{
		{"a shared blob", "../../../blobs/data", "../../blobs/bb/" + dataHash, true},
		{"a blob of its own", "../../../blobs/own", "own", true},
		{"a shared blob that the repository lacks", "../../../../blobs/bb/" + dataHash, "own", false},
		{"one beside the model's", "../../../../blobs/aa/" + neighbour, "own", false},
		{"another repository's", "../../../../models--c--d/blobs/data", "own", false},
		{"a file of the cache", "../../../blobs/data", "../../token", false},
		{"a list of references", "../../../blobs/data", "../../blobs/bb/" + dataHash + ".refs", false},
		{"a blob that is a link", "../../../blobs/data", "../../blobs/cc/" + strings.Repeat("c", 64), false},
	} {
		for _, modelBlob := range []string{"", "../../blobs/aa/" + modelHash} {
			t.Chdir(t.TempDir())
			for _, name := range []string{"token", "blobs/bb/" + dataHash, "blobs/bb/" + dataHash + ".refs", "blobs/aa/" + neighbour, "blobs/cc/other",
				"models--a--b/blobs/own", "models--c--d/blobs/own", "models--a--b/snapshots/1/onnx/other"} {
				writeFile(t, name, []byte{4, 5})
			}
			if modelBlob == "" {
				writeFile(t, "models--a--b/blobs/model", externalModel("w.bin", 0))
			} else {
				writeFile(t, "blobs/aa/"+modelHash, externalModel("w.bin", 0))
				link(t, modelBlob, "models--a--b/blobs/model")
			}
			link(t, "../../token", "blobs/cc/"+strings.Repeat("c", 64))
			link(t, "../../blobs/bb/"+dataHash, "models--c--d/blobs/data")
			link(t, c.blob, "models--a--b/blobs/data")
			link(t, c.snapshot, "models--a--b/snapshots/1/onnx/w.bin")
			link(t, "../../../blobs/model", "models--a--b/snapshots/1/onnx/m.onnx")
			model, err := tenon.Open("models--a--b/snapshots/1/onnx/m.onnx")
			if c.allowed && err == nil {
				expectValue(t, runModel(t, model, nil)["y"], tensor.Vector[uint8](4, 5))
			} else if c.allowed || err == nil || !strings.Contains(err.Error(), "leaves the model's folder") {
				t.Errorf("%s, with the model at %q: got %v", c.name, modelBlob, err)
			}
		}
	}
}

func TestExternalDataFromAFileSystem(t *testing.T) {
	file := externalModel("w.bin", 0)
	model, err := tenon.OpenFS(fstest.MapFS{"dir/m.onnx": {Data: file}, "dir/w.bin": {Data: []byte{6, 7}}}, "dir/m.onnx")
	if err != nil {
		t.Fatal(err)
	}
	expectValue(t, runModel(t, model, nil)["y"], tensor.Vector[uint8](6, 7))
	if _, err := tenon.OpenBytes(file); err == nil || !strings.Contains(err.Error(), "not opened from a folder") {
		t.Errorf("opening from bytes gave %v", err)
	}
}

const lfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"

func TestAFileThatIsNoModelIsDescribed(t *testing.T) {
	for file, want := range map[string]string{
		"":                                 "the file is empty",
		lfsPointer:                         "the file is a Git LFS pointer",
		"\n<!DOCTYPE html>\n<html></html>": "the file is an HTML page",
		"\ufeff<html lang=en>":             "the file is an HTML page",
		"PK\x03\x04":                       `the file starts with "PK\x03\x04"`,
		"\x08\x0a\x3a\x02\x0a\x09":         "the file is damaged",
	} {
		if _, err := tenon.OpenBytes([]byte(file)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", file, err, want)
		}
	}
	whole := networkModel()
	for _, size := range []int{1, 2, 3, 100, len(whole) / 2, len(whole) - 1} {
		if _, err := tenon.OpenBytes(whole[:size]); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Errorf("the first %d bytes gave %v", size, err)
		}
	}
}

func TestAPointerIsNotReadAsWeights(t *testing.T) {
	_, err := tenon.OpenFS(fstest.MapFS{"m.onnx": {Data: externalModel("w.bin", 0)}, "w.bin": {Data: []byte(lfsPointer)}}, "m.onnx")
	if err == nil || !strings.Contains(err.Error(), `external data "w.bin": the file is a Git LFS pointer`) {
		t.Errorf("got %v", err)
	}
}

func TestAnAbsoluteLinkMayLeadIntoTheFolderOfARelativeName(t *testing.T) {
	folder := t.TempDir()
	t.Chdir(folder)
	writeFile(t, "m.onnx", externalModel("w.bin", 0))
	writeFile(t, "real.bin", []byte{4, 5})
	link(t, filepath.Join(folder, "real.bin"), "w.bin")
	model, err := tenon.Open("m.onnx")
	if err != nil {
		t.Fatal(err)
	}
	expectValue(t, runModel(t, model, nil)["y"], tensor.Vector[uint8](4, 5))
}
