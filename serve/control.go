package serve

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/serve/internal/repository"
)

// These are Triton's repository extension. The repository is all that the server was given.

type indexRequest struct {
	Repository string `pb:"repository_name,1" json:"-"`
	Ready      bool   `pb:"ready,2"`
}

type indexEntry struct {
	Name    string `pb:"name,1"`
	Version string `pb:"version,2"`
	State   string `pb:"state,3"`
	Reason  string `pb:"reason,4"`
}

type indexResponse struct {
	Models []indexEntry `pb:"models,1"`
}

func checkRepository(name string) error {
	if name != "" {
		return refuse(http.StatusBadRequest, "repository_name is %.200q, want none", name)
	}
	return nil
}

// index lists what is served, and what lies in the folders and is not.
func (s *Server) index(request indexRequest) (list indexResponse, err error) {
	if err := checkRepository(request.Repository); err != nil {
		return list, err
	}
	served := map[modelID]bool{}
	for _, e := range s.endpoints() {
		served[modelID{e.Name, e.Version}] = true
		if fault := e.unready(); fault == nil {
			list.Models = append(list.Models, indexEntry{e.Name, e.Version, "READY", ""})
		} else if !request.Ready {
			list.Models = append(list.Models, indexEntry{e.Name, e.Version, "UNAVAILABLE", fault.Error()})
		}
	}
	if request.Ready {
		return list, nil
	}
	for _, src := range s.sources {
		list.Models = append(list.Models, src.unserved(served)...)
	}
	slices.SortStableFunc(list.Models, func(a, b indexEntry) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}

func (s *source) unserved(served map[modelID]bool) (entries []indexEntry) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	listing, _ := s.list() // a folder that cannot be read has nothing to load, and polls log why
	for _, m := range listing.Models {
		if len(m.Versions) == 0 && len(s.versions[m.Name]) == 0 {
			entries = append(entries, indexEntry{m.Name, "", "UNAVAILABLE", cmp.Or(m.Fault, "it has no version")})
		}
		for _, listed := range m.Versions {
			reason := "not loaded"
			if v := s.versions[m.Name][listed.Name]; v != nil {
				reason = cmp.Or(v.failure, reason)
			} else if s.unloaded[m.Name] {
				reason = "unloaded"
			}
			if !served[modelID{m.Name, listed.Name}] {
				entries = append(entries, indexEntry{m.Name, listed.Name, "UNAVAILABLE", reason})
			}
		}
	}
	return entries
}

// controlRequest asks to load or unload a model.
type controlRequest struct {
	Repository string      `pb:"repository_name,1"`
	Name       string      `pb:"model_name,2"`
	Parameters []parameter `pb:"parameters,3"`
}

type parameter struct {
	Key string `pb:"key,1"`
}

func (s *Server) loadModel(request controlRequest) (struct{}, error) {
	return struct{}{}, s.control(request, (*source).load)
}

func (s *Server) unloadModel(request controlRequest) (struct{}, error) {
	return struct{}{}, s.control(request, (*source).unload)
}

// control acts on each source. The name is only ever compared with those that they list, and is never made a path.
func (s *Server) control(request controlRequest, act func(src *source, name string) (found bool, err error)) error {
	if !s.config.ModelControl {
		return refuse(http.StatusForbidden, "loading and unloading are off; the flag --model-control, or Config.ModelControl, turns them on")
	}
	if err := checkRepository(request.Repository); err != nil {
		return err
	}
	for _, p := range request.Parameters {
		if p.Key != "unload_dependents" { // of which no model has any
			return refuse(http.StatusBadRequest, "the parameter %.200q is not supported: a model and its config come only from the repository", p.Key)
		}
	}
	if !s.enter() {
		return tenon.ErrClosed
	}
	defer s.work.Done()
	var faults []error
	known := false
	for _, src := range s.sources {
		found, err := act(src, request.Name)
		known = known || found
		faults = append(faults, err)
	}
	if err := errors.Join(faults...); err != nil {
		return refuse(http.StatusBadRequest, "model %.200q: %w", request.Name, err)
	}
	if !known {
		return refuse(http.StatusNotFound, "the repository has no model %.200q", request.Name)
	}
	return nil
}

// load is an explicit reload of one model, which need not be loaded.
func (s *source) load(name string) (found bool, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	listing, err := s.list()
	if err != nil && s.listed[name].Name != "" {
		return true, fmt.Errorf("listing %s: %w", s.Path, err)
	}
	at := slices.IndexFunc(listing.Models, func(m repository.Model) bool { return m.Name == name })
	if at < 0 {
		return false, nil
	}
	m := listing.Models[at]
	if m.Fault != "" || len(m.Versions) == 0 {
		return true, errors.New(cmp.Or(m.Fault, "it has no version that its version_policy allows"))
	}
	delete(s.unloaded, name)
	s.listed[name] = m
	return true, s.updateModel(m, true, true)
}

// unload keeps a model out until it is loaded by name, whatever polls and reloads find.
func (s *source) unload(name string) (found bool, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.versions[name] == nil && s.listed[name].Name == "" {
		return false, nil
	}
	s.unloaded[name] = true
	s.prune(repository.Model{Name: name})
	delete(s.versions, name)
	return true, nil
}
