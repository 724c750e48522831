package serve

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/serve/internal/repository"
	"github.com/tenon/tenon/serve/internal/whole"
)

// source keeps the server in step with the file or folder that one [Model] names.
type source struct {
	Model
	server   *Server
	folder   string // Path, or the folder of that file; the paths of versions start from it
	location string // of Path in full, with slashes
	isFolder bool

	mutex    sync.Mutex // held through a poll or a reload
	judge    whole.Judge
	heldText bool                        // whether a listing has found a text model
	listed   map[string]repository.Model // at the last poll
	versions map[string]map[string]*version
	unloaded map[string]bool // by request
	said     []string        // the notes and faults that are in the log
}

func (s *Server) newSource(m Model) (*source, error) {
	src := &source{Model: m, server: s, folder: m.Path, location: m.Path, versions: map[string]map[string]*version{}, unloaded: map[string]bool{}}
	if m.Opened != nil {
		if m.Name == "" || m.Path != "" || m.FS != nil || len(m.Options) > 0 || m.Poll > 0 || m.Text != (Text{}) {
			return nil, fmt.Errorf("the open model %q needs a Name, and takes no Path, FS, Options, Poll or Text", m.Name)
		}
		return src, nil
	}
	if m.FS != nil {
		info, err := fs.Stat(m.FS, m.Path)
		src.isFolder = err == nil && info.IsDir()
		if !src.isFolder {
			src.folder = path.Dir(m.Path)
		}
		src.judge.FS, err = fs.Sub(m.FS, src.folder)
		return src, err
	}
	full, err := filepath.Abs(m.Path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(m.Path)
	if err != nil {
		return nil, err
	}
	src.isFolder, src.location, src.judge.Root = info.IsDir(), filepath.ToSlash(full), full
	if !src.isFolder {
		src.folder, src.judge.Root = filepath.Dir(m.Path), filepath.Dir(full)
	}
	src.judge.FS = os.DirFS(src.folder)
	return src, nil
}

// pathOf returns a version's file as the user would write it.
func (s *source) pathOf(file string) string {
	if s.FS != nil {
		return path.Join(s.folder, file)
	}
	return filepath.Join(s.folder, filepath.FromSlash(file))
}

func (s *source) open(file string, options ...tenon.Option) (*tenon.Model, error) {
	if s.FS != nil {
		return tenon.OpenFS(s.FS, s.pathOf(file), options...)
	}
	return tenon.Open(s.pathOf(file), options...)
}

func (s *source) list() (repository.Listing, error) {
	if s.isFolder {
		listing, err := repository.Scan(s.judge.FS, s.location)
		if err != nil || !s.mayHoldText() {
			return listing, err
		}
		return s.withText(listing)
	}
	name, number := repository.NameOf(s.location)
	if s.Name != "" {
		name, number = s.Name, "1"
	}
	if s.Version != "" {
		number = s.Version
	}
	only := repository.Model{Name: name, Versions: []repository.Version{{Name: number, Path: path.Base(s.location)}}}
	return repository.Listing{Models: []repository.Model{only}, Folders: []string{"."}}, nil
}

// start loads all the models, of which there must be some.
func (s *source) start() error {
	if s.isFolder && (s.Name != "" || s.Version != "") && !s.mayHoldText() {
		return fmt.Errorf("%s is a folder, whose models name themselves; want a file, or no name and version", s.Path)
	}
	if err := s.update(true); err != nil {
		return err
	}
	if len(s.listed) == 0 {
		return fmt.Errorf("the folder %s has no NAME.onnx, NAME/model.onnx or NAME/VERSION/model.onnx", s.Path)
	}
	for _, name := range slices.Sorted(maps.Keys(s.listed)) {
		if len(s.listed[name].Versions) == 0 {
			return fmt.Errorf("model %q has no version that its version_policy allows, want a folder such as 1", name)
		}
	}
	return nil
}

func (s *source) watch() {
	for {
		select {
		case <-s.server.closing.Done():
			return
		case <-time.After(s.Poll): // not a ticker, whose next tick may come at once after a long load
			_ = s.update(false) // it logs its faults
		}
	}
}

// update loads and unloads versions. If that is explicit, it loads them all and takes their files for whole.
// If not, it acts only on what two polls in a row have found.
func (s *source) update(explicit bool) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	listing, err := s.list()
	if err != nil {
		if s.listed != nil {
			s.say([]string{fmt.Sprintf("listing %s: %v; its models stay", s.Path, err)})
		}
		return fmt.Errorf("listing %s: %w", s.Path, err)
	}
	before := s.listed
	s.listed = map[string]repository.Model{}
	var files []string
	for _, m := range listing.Models {
		s.listed[m.Name] = m
		for _, v := range m.Versions {
			files = append(files, v.Path)
		}
	}
	if s.Poll > 0 {
		s.judge.Notice(listing.Folders, files, explicit)
	}
	var faults []error
	notes := listing.Notes
	for _, m := range listing.Models {
		if s.unloaded[m.Name] {
			continue
		}
		if m.Fault != "" {
			faults = append(faults, fmt.Errorf("model %q: %s", m.Name, m.Fault))
			if before != nil {
				notes = append(notes, fmt.Sprintf("model %q stays as it is: %s", m.Name, m.Fault))
			}
		} else if err := s.updateModel(m, explicit, explicit || reflect.DeepEqual(m, before[m.Name])); err != nil {
			faults = append(faults, fmt.Errorf("model %q: %w", m.Name, err))
		}
	}
	for name := range s.versions {
		if s.listed[name].Name == "" && (explicit || before[name].Name == "") {
			s.prune(repository.Model{Name: name})
			delete(s.versions, name)
		}
	}
	s.say(notes)
	return errors.Join(faults...)
}

// say logs each note once for as long as it holds.
func (s *source) say(notes []string) {
	for _, note := range notes {
		if !slices.Contains(s.said, note) {
			s.server.config.Logger.Warn(note)
		}
	}
	s.said = notes
}

func (s *source) updateModel(m repository.Model, explicit, steady bool) error {
	if s.versions[m.Name] == nil {
		s.versions[m.Name] = map[string]*version{}
	}
	var faults []error
	for _, wanted := range m.Versions {
		v := s.versions[m.Name][wanted.Name]
		if v == nil {
			v = s.newVersion(m.Name, wanted.Name)
			s.versions[m.Name][wanted.Name] = v
		}
		if to := (target{wanted.Path, &m.Config, m.Text}); explicit {
			faults = append(faults, v.reload(to, nil))
		} else {
			v.poll(to, steady)
		}
	}
	if steady {
		s.prune(m)
	}
	return errors.Join(faults...)
}

// prune unloads the versions that m does not list. One that is to be replaced stays until those that replace it are served.
func (s *source) prune(m repository.Model) {
	versions, loaded := s.versions[m.Name], 0
	for _, wanted := range m.Versions {
		if versions[wanted.Name].published {
			loaded++
		}
	}
	for name, v := range versions {
		if slices.ContainsFunc(m.Versions, func(wanted repository.Version) bool { return wanted.Name == name }) {
			continue
		}
		if !v.published || loaded == len(m.Versions) || loaded > 0 && v.isGone() {
			delete(versions, name)
			s.server.retire(v.endpoint)
		}
	}
}
