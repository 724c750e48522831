package serve

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/serve/internal/repository"
)

func checkNames(parts ...string) error {
	for _, part := range parts {
		if part == "" || part == "." || part == ".." || strings.Contains(part, "/") || !utf8.ValidString(part) {
			return fmt.Errorf("the name or version is %q, want text that can be one part of a URL's path", part)
		}
	}
	return nil
}

// publish lets requests find an endpoint. A text model is also found under the name that its file alone would have.
func (s *Server) publish(e *endpoint, text *repository.Text) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	versions := s.models[e.Name]
	at, taken := slices.BinarySearchFunc(versions, e.Version, func(e *endpoint, version string) int {
		return cmp.Or(cmp.Compare(len(e.Version), len(version)), cmp.Compare(e.Version, version))
	})
	if taken {
		return fmt.Errorf("version %q is given twice", e.Version)
	}
	s.models[e.Name] = slices.Insert(versions, at, e)
	if text != nil && text.FileName != "" && s.aliases[text.FileName] == "" {
		s.aliases[text.FileName] = e.Name
	}
	s.metrics.start(e.labels)
	return nil
}

// retire hides an endpoint from new requests, and closes it once its requests and sequences have ended.
func (s *Server) retire(e *endpoint) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if at := slices.Index(s.models[e.Name], e); at >= 0 {
		s.models[e.Name] = slices.Delete(s.models[e.Name], at, at+1)
		e.log.Info("unloaded")
	}
	if len(s.models[e.Name]) == 0 {
		delete(s.models, e.Name)
	}
	s.retiring.Go(func() {
		e.users.Wait()
		if err := e.close(); err != nil {
			e.log.Error("closing failed", "error", err)
		}
	})
}

// find returns an endpoint, with one more user.
func (s *Server) find(id modelID) (*endpoint, error) {
	name, version := id.Name, id.Version
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	versions := s.models[name]
	if versions == nil {
		versions = s.models[s.aliases[name]]
	}
	if versions == nil {
		return nil, refuse(http.StatusNotFound, "there is no model %.200q, want one of %q", name, slices.Sorted(maps.Keys(s.models)))
	}
	for _, e := range slices.Backward(versions) {
		if version == "" || version == e.Version {
			e.users.Add(1)
			return e, nil
		}
	}
	return nil, refuse(http.StatusNotFound, "model %q has no version %.200q, want one of %q", name, version, namesOf(versions))
}

func namesOf(versions []*endpoint) []string {
	return lists.Map(versions, func(e *endpoint) string { return e.Version })
}

func (s *Server) versionsOf(name string) []string {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	return namesOf(s.models[name])
}

// endpoints returns all that requests can find, in the order of their names and versions.
func (s *Server) endpoints() (all []*endpoint) {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	for _, name := range slices.Sorted(maps.Keys(s.models)) {
		all = append(all, s.models[name]...)
	}
	return all
}
