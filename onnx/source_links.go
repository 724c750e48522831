package onnx

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// maxLinks bounds a chain of links, as the system does.
const maxLinks = 40

// openBeside opens a file in a model's folder. A link may lead to the folder that the model's own link
// leads to, as in a cache of downloads, and from there to a blob that Hugging Face's cache shares, but nowhere else.
func openBeside(model, location string) (fs.File, error) {
	model, err := filepath.Abs(model) // a link's target may be absolute, and is compared with this
	if err != nil {
		return nil, err
	}
	models, modelErr := chainOf(model)
	links, err := chainOf(filepath.Join(filepath.Dir(model), filepath.FromSlash(location)))
	if err := errors.Join(modelErr, err); err != nil {
		return nil, err
	}
	target := links[len(links)-1]
	folders := []string{filepath.Dir(models[0])}
	switch linked := models[len(models)-1]; {
	case sharedFrom(models) != "":
		folders = append(folders, sharedFrom(models)) // the blobs beside the model's own belong to other repositories
	case len(models) > 1:
		folders = append(folders, filepath.Dir(linked))
	}
	if slices.Contains(folders, sharedFrom(links)) {
		folders = append(folders, filepath.Dir(target))
	}
	for _, folder := range folders {
		if inside, err := filepath.Rel(folder, target); err == nil && filepath.IsLocal(inside) {
			return os.OpenInRoot(folder, inside)
		}
	}
	return nil, fmt.Errorf("%q is a link that leaves the model's folder", location)
}

// chainOf returns a path, and each that it leads to in turn. None has a link among its folders.
func chainOf(path string) (chain []string, err error) {
	for range maxLinks {
		folder, name := filepath.Split(path)
		folder, err = filepath.EvalSymlinks(folder)
		if err != nil {
			return nil, err
		}
		path = filepath.Join(folder, name)
		chain = append(chain, path)
		if info, err := os.Lstat(path); err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return chain, err
		}
		path, err = os.Readlink(path)
		if err != nil {
			return nil, err
		}
		if !filepath.IsAbs(path) {
			path = folder + string(filepath.Separator) + path // Join would cancel a .. against a name that may be a link
		}
	}
	return nil, fmt.Errorf("%s leads through more than %d links", chain[0], maxLinks)
}

var (
	repositoryName = regexp.MustCompile(`^(models|datasets|spaces|kernels)--.`)
	blobName       = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// sharedFrom returns the folder CACHE/models--NAME/blobs if a chain's last link leads from there to
// CACHE/blobs/HA/HASH, where huggingface_hub keeps the files that repositories may share. Otherwise it returns "".
func sharedFrom(chain []string) string {
	if len(chain) < 2 {
		return ""
	}
	own, blob := filepath.Dir(chain[len(chain)-2]), chain[len(chain)-1]
	repository, hash := filepath.Dir(own), filepath.Base(blob)
	if filepath.Base(own) != "blobs" || !repositoryName.MatchString(filepath.Base(repository)) || !blobName.MatchString(hash) {
		return ""
	}
	if blob != filepath.Join(filepath.Dir(repository), "blobs", hash[:2], hash) {
		return ""
	}
	return own
}
