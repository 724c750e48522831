// Package layout names the files of a model's folder in the Hugging Face layout, as optimum,
// sentence-transformers and transformers.js publish it. It uses no network.
//
// The packages that download a folder and those that open one both ask here, and so agree.
package layout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// ModulesFile lists the steps of a sentence-transformers model.
const ModulesFile = "modules.json"

// GenAIFile has the settings of a decoder that onnxruntime-genai exported.
const GenAIFile = "genai_config.json"

// Module is one of those steps.
type Module struct {
	Type string `json:"type"` // its class in Python
	Path string `json:"path"` // its folder, or "." for the model's own
}

// ParseModules reads a [ModulesFile], and refuses a path that leaves the model's folder.
func ParseModules(data []byte) ([]Module, error) {
	var modules []Module
	if err := json.Unmarshal(data, &modules); err != nil {
		return nil, fmt.Errorf("%s: %w", ModulesFile, err)
	}
	for i, m := range modules {
		modules[i].Path = path.Clean(m.Path)
		if !IsLocal(modules[i].Path) {
			return nil, fmt.Errorf("%s: the path of module %d is %q, want one inside the model's folder", ModulesFile, i, m.Path)
		}
	}
	return modules, nil
}

// IsLocal reports whether a slash-separated name stays inside its folder, on every system.
func IsLocal(name string) bool {
	return fs.ValidPath(name) && filepath.IsLocal(name) && !strings.ContainsAny(name, "\\:\x00")
}

// Root returns the folder that holds the network and its tokenizer: the first module's, or else ".".
func Root(modules []Module) string {
	if len(modules) == 0 {
		return "."
	}
	return modules[0].Path
}

// LengthFiles returns the names under which sentence-transformers looks for a model's length, in its order.
func LengthFiles() []string {
	var names []string
	for _, family := range []string{"bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"} {
		names = append(names, "sentence_"+family+"_config.json")
	}
	return names
}

// Companions returns the files besides the ONNX model that may bear on its answers. A folder need not have them all.
func Companions(modules []Module) []string {
	names := []string{ModulesFile, "config_sentence_transformers.json"}
	beside := []string{"config.json", "tokenizer.json", "tokenizer_config.json", "generation_config.json", "chat_template.jinja"}
	beside = append(beside, "special_tokens_map.json", GenAIFile)
	for _, name := range append(beside, LengthFiles()...) {
		names = append(names, path.Join(Root(modules), name))
	}
	for _, m := range modules {
		if m.Path != Root(modules) {
			names = append(names, path.Join(m.Path, "config.json"), path.Join(m.Path, "model.safetensors"))
		}
	}
	return names
}

// NoModelError says that a folder lacks the ONNX file that was asked for.
type NoModelError struct{ error }

func fileOf(variant string) string {
	if variant == "" {
		return "model.onnx"
	}
	return "model_" + variant + ".onnx"
}

// ModelFile picks the ONNX file among the slash-separated names of a folder's files: model.onnx, or with
// the variant "q4" model_q4.onnx or else q4.onnx. It looks in root's onnx/ and then in root.
// Failing those it takes decoder_model_merged.onnx, or that variant of it, unless that is the half of an encoder-decoder.
// The error is a [NoModelError], which calls the folder by its label.
func ModelFile(label string, names []string, root, variant string) (string, error) {
	folders := []string{path.Join(root, "onnx"), root}
	files := []string{fileOf(variant), variant + ".onnx"}
	if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(path.Base(name), "encoder_model") }) {
		files = append(files, strings.Replace(fileOf(variant), "model", "decoder_model_merged", 1))
	}
	for _, file := range files {
		for _, folder := range folders {
			if name := path.Join(folder, file); slices.Contains(names, name) {
				return name, nil
			}
		}
	}
	return "", NoModelError{fmt.Errorf("%s has no %s%s", label, fileOf(variant), hint(label, names, folders))}
}

// hint says what the folders have in the place of a missing model.
func hint(label string, names, folders []string) string {
	var variants []string
	var weights string // a file of PyTorch's
	for _, name := range slices.Sorted(slices.Values(names)) {
		switch {
		case !slices.Contains(folders, path.Dir(name)):
		case path.Ext(name) == ".onnx":
			variants = append(variants, strings.TrimPrefix(strings.TrimSuffix(path.Base(name), ".onnx"), "model_"))
		case path.Ext(name) == ".safetensors" || path.Base(name) == "pytorch_model.bin":
			weights = cmp.Or(weights, name)
		}
	}
	switch {
	case variants != nil:
		return "; its variants are " + strings.Join(variants, ", ")
	case weights != "":
		return fmt.Sprintf(", only %s; export it with: optimum-cli export onnx --model %s NEW_FOLDER", weights, label)
	}
	return ", in onnx/ or at its top"
}

// FindModel is [ModelFile] for a folder that is at hand.
func FindModel(label string, fsys fs.FS, root, variant string) (string, error) {
	if name := genAIModel(fsys, root); name != "" && variant == "" {
		return name, nil
	}
	var names []string
	for _, folder := range []string{path.Join(root, "onnx"), root} {
		entries, _ := fs.ReadDir(fsys, folder) // one that cannot be read has no model
		for _, entry := range entries {
			names = append(names, path.Join(folder, entry.Name()))
		}
	}
	return ModelFile(label, names, root, variant)
}

// genAIModel returns the network that a folder's [GenAIFile] names, or "" if it has none such.
func genAIModel(fsys fs.FS, root string) string {
	data, _ := fs.ReadFile(fsys, path.Join(root, GenAIFile)) // opening the model reports what is wrong with it
	name, _ := GenAIModels(data, root)
	if info, err := fs.Stat(fsys, name); err != nil || info.IsDir() {
		return ""
	}
	return name
}

// GenAIModels returns the files that a [GenAIFile] in root names: its network, and the model that embeds tokens.
// Either is "" unless it is named, and lies inside the folder.
func GenAIModels(data []byte, root string) (network, embedder string) {
	var config struct {
		Model struct{ Decoder, Embedding struct{ Filename string } }
	}
	_ = json.Unmarshal(data, &config) // opening the model reports what is wrong with it
	local := func(name string) string {
		if name == "" || !IsLocal(path.Join(root, name)) {
			return ""
		}
		return path.Join(root, name)
	}
	return local(config.Model.Decoder.Filename), local(config.Model.Embedding.Filename)
}

// EmbedderFiles returns the usual names, beside a network, of the model that embeds its tokens, in order of preference.
func EmbedderFiles(variant string) []string {
	return []string{"embed_tokens_" + variant + ".onnx", "embed_tokens.onnx", "embedding.onnx"}
}
