// Package repository lists the models in a folder: NAME.onnx, NAME/model.onnx, and NAME/VERSION/model.onnx by Triton's rules.
package repository

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/serve/internal/triton"
)

const defaultFile = "model.onnx"

// Listing is what a folder holds. Its paths are slash-separated, from that folder.
type Listing struct {
	Models  []Model
	Folders []string // all in which a model lies or may yet come to lie
	Notes   []string // on what is left out
}

// Model is the versions that are to be served under one name.
type Model struct {
	Name     string
	Config   triton.Config
	Versions []Version
	// Fault, unless it is empty, says why it is not known what to serve.
	Fault string
	// Text is nil unless the folder is in the Hugging Face layout. Scan never sets it.
	Text *Text
}

// Text describes the files beside a model that takes texts.
type Text struct {
	Stamp    string // changes when they do
	FileName string // the name under which the ONNX file would be served without them, or ""
}

// Version is one file, which may not exist yet.
type Version struct{ Name, Path string }

type scanner struct {
	fsys fs.FS
	Listing
}

// Scan lists the root of fsys, which is a repository or one model's folder. Its own name is the last element of location.
func Scan(fsys fs.FS, location string) (Listing, error) {
	s := &scanner{fsys: fsys}
	files, folders, err := s.read(".")
	if err != nil {
		return Listing{}, err
	}
	versioned := s.addModel(".", location, files, folders)
	if slices.Contains(files, triton.ConfigName) {
		return s.Listing, nil
	}
	for _, name := range folders {
		// A version with leading zeros is no model of its own either.
		if isDigits(name) && (versioned || s.exists(path.Join(name, defaultFile))) {
			continue
		}
		s.addFolder(name, path.Join(location, name))
	}
	for _, file := range files {
		if path.Ext(file) == ".onnx" {
			s.addFile(file, path.Join(location, file))
		}
	}
	return s.Listing, nil
}

func isDigits(name string) bool { return strings.Trim(name, "0123456789") == "" }

// read follows links, and leaves out what is hidden, as the real files of a Kubernetes volume are.
func (s *scanner) read(folder string) (files, folders []string, err error) {
	entries, err := fs.ReadDir(s.fsys, folder)
	s.Folders = append(s.Folders, folder)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, "."):
		case entry.IsDir(), entry.Type()&fs.ModeSymlink != 0 && s.isFolder(path.Join(folder, name)):
			folders = append(folders, name)
		default:
			files = append(files, name)
		}
	}
	return files, folders, err
}

func (s *scanner) isFolder(name string) bool {
	info, err := fs.Stat(s.fsys, name)
	return err == nil && info.IsDir()
}

func (s *scanner) exists(name string) bool {
	_, err := fs.Stat(s.fsys, name)
	return err == nil
}

// fileIn returns the model's file in a version's folder.
func (s *scanner) fileIn(folder string, config *triton.Config) string {
	file := path.Join(folder, cmp.Or(config.Filename, defaultFile))
	if s.isFolder(file) {
		return path.Join(file, defaultFile)
	}
	return file
}

// addModel adds a folder as Triton would, and reports false if it is not laid out so.
func (s *scanner) addModel(folder, location string, files, folders []string) bool {
	name, config := path.Base(location), new(triton.Config)
	configured := slices.Contains(files, triton.ConfigName)
	if configured {
		var err error
		config, err = triton.Read(s.fsys, folder, name)
		if err != nil {
			s.Models = append(s.Models, Model{Name: name, Fault: err.Error()})
			return true
		}
	}
	var present []int
	found := configured
	for _, inner := range folders {
		if version, ok := triton.Version(inner); ok {
			file := s.fileIn(path.Join(folder, inner), config)
			present, found = append(present, version), found || s.exists(file)
			s.Folders = append(s.Folders, path.Dir(file))
		} else if isDigits(inner) {
			s.Notes = append(s.Notes, fmt.Sprintf("%s is ignored, as by Triton: a version has no leading zeros", path.Join(location, inner)))
		}
	}
	if !found {
		if present != nil && folder != "." {
			s.Notes = append(s.Notes, fmt.Sprintf("%s is ignored: none of its versions has a %s", location, defaultFile))
		}
		return false
	}
	m := Model{Name: name, Config: *config}
	chosen, missing := config.Choose(present)
	for _, version := range missing {
		s.Notes = append(s.Notes, fmt.Sprintf("%s has no version %d, which its version_policy names", location, version))
	}
	for _, version := range chosen {
		m.Versions = append(m.Versions, Version{strconv.Itoa(version), s.fileIn(path.Join(folder, strconv.Itoa(version)), config)})
	}
	if file := s.fileIn(folder, config); present == nil && missing == nil && s.exists(file) {
		m.Versions = []Version{{"1", file}}
	}
	s.Models = append(s.Models, m)
	return true
}

func (s *scanner) addFolder(folder, location string) {
	files, folders, err := s.read(folder)
	if errors.Is(err, fs.ErrPermission) { // as for a volume's lost+found
		s.Notes = append(s.Notes, fmt.Sprintf("%s is ignored: %v", location, err))
		return
	}
	if err != nil {
		s.Models = append(s.Models, Model{Name: folder, Fault: err.Error()})
	} else if !s.addModel(folder, location, files, folders) && slices.Contains(files, defaultFile) {
		s.addFile(path.Join(folder, defaultFile), path.Join(location, defaultFile))
	}
}

func (s *scanner) addFile(file, location string) {
	name, version := NameOf(location)
	if at := slices.IndexFunc(s.Models, func(m Model) bool { return m.Name == name }); at >= 0 {
		s.Models[at] = Model{Name: name, Fault: fmt.Sprintf("both %s and a folder give this name, want one", location)}
		return
	}
	s.Models = append(s.Models, Model{Name: name, Versions: []Version{{version, file}}})
}

// NameOf reads a slash-separated path that ends in NAME.onnx, NAME/model.onnx or NAME/VERSION/model.onnx.
func NameOf(file string) (name, version string) {
	if base := path.Base(file); base != defaultFile {
		return strings.TrimSuffix(base, path.Ext(base)), "1"
	}
	folder := path.Dir(file)
	if path.Base(folder) == defaultFile {
		folder = path.Dir(folder)
	}
	if _, numbered := triton.Version(path.Base(folder)); numbered {
		return path.Base(path.Dir(folder)), path.Base(folder)
	}
	return path.Base(folder), "1"
}
