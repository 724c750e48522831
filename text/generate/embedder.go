package generate

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/hub/layout"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/internal/folder"
)

var errNoEmbedder = errors.New(`but the folder has no model that embeds tokens; name one as model.embedding.filename in genai_config.json, ` +
	`or export again with --extra_options exclude_embeds=false`)

// embedder is the model that turns tokens into vectors, for a decoder that also takes those of images or sound.
type embedder struct {
	model      *tenon.Model
	location   string // of its file, from the network's folder
	ids        tenon.Port
	output     string
	noFeatures tenon.Values // its other inputs, each with no rows
}

// embedderConfig is model.embedding in genai_config.json.
type embedderConfig struct {
	Filename string
	Inputs   struct {
		IDs string `json:"input_ids"`
	}
	Outputs struct {
		Embeds string `json:"inputs_embeds"`
	}
}

// file returns the name of the model. An error follows a description of the input that needs it.
func (c embedderConfig) file(f *folder.Folder, variant string) (string, error) {
	if c.Filename != "" {
		if !layout.IsLocal(f.Beside(c.Filename)) {
			return "", fmt.Errorf("and its embedding model is %q, want a file inside the folder", c.Filename)
		}
		return f.Beside(c.Filename), nil
	}
	for _, name := range layout.EmbedderFiles(variant) {
		if _, err := fs.Stat(f, f.BesideModel(name)); err == nil {
			return f.BesideModel(name), nil
		}
	}
	return "", errNoEmbedder
}

func openEmbedder(f *folder.Folder, file string, c embedderConfig, width int, options []tenon.Option) (*embedder, error) {
	location, err := filepath.Rel(f.BesideModel("."), file)
	if err != nil {
		return nil, err
	}
	e := &embedder{location: filepath.ToSlash(location), output: cmp.Or(c.Outputs.Embeds, embedsName), noFeatures: tenon.Values{}}
	e.model, err = f.OpenFile(file, append(slices.Clip(options), tenon.Outputs(e.output))...)
	if err != nil {
		return nil, err
	}
	ids := cmp.Or(c.Inputs.IDs, idsName)
	for _, p := range e.model.Inputs() {
		switch rank := p.Type.Rank(); {
		case p.Name == ids:
			e.ids = p
		case p.Type.DType.IsFloat() && (rank == 2 || rank == 3) && sizeOf(p.Type.Shape[rank-2]) == 0:
			dims := []int{1, 0, cmp.Or(sizeOf(p.Type.Shape[rank-1]), width)}
			e.noFeatures[p.Name] = tensor.New(p.Type.DType, dims[3-rank:]...)
		default:
			err = f.Errorf(file, "input %q is %v, want only %s, and features that may have no rows", p.Name, p.Type, ids)
		}
	}
	if err == nil && e.ids.Name == "" {
		err = f.Errorf(file, "there is no input %q", ids)
	}
	if err != nil {
		return nil, errors.Join(err, e.model.Close())
	}
	return e, nil
}

// addFiles adds the model's files to the network's.
func (e *embedder) addFiles(files map[string]fs.FileInfo) {
	for location, info := range e.model.Files() {
		files[path.Join(path.Dir(e.location), cmp.Or(location, path.Base(e.location)))] = info
	}
}
