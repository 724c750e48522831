// Package hubtest is a Hugging Face Hub on the loopback interface, for tests. It answers what
// package hub and Python's huggingface_hub ask in order to download a model.
package hubtest

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const pageSize = 5 // small, so that clients must follow the links

// Files is the contents of a commit, by slash-separated path.
type Files map[string][]byte

// Request is one that the server has had.
type Request struct {
	Storage                    bool // it came to the host of large files
	Path, Range, Authorization string
}

// Server is a Hub, and a second host to which it redirects for large files.
type Server struct {
	URL        string
	storageURL string

	mutex     sync.Mutex
	commits   map[string]Files  // by NAME@COMMIT
	refs      map[string]string // commits by NAME@REVISION
	tokens    map[string]string // by the name of a private model
	large     map[string][]byte // by SHA-256
	requests  []Request
	intercept func(http.ResponseWriter, *http.Request) bool
}

// Start starts a server for the length of a test, and points the environment at it and at an empty HF_HOME.
func Start(t testing.TB) *Server {
	s := &Server{commits: map[string]Files{}, refs: map[string]string{}, tokens: map[string]string{}, large: map[string][]byte{}}
	hub := http.NewServeMux()
	hub.Handle("GET /api/models/{owner}/{name}/revision/{revision}", s.atRevision(describe))
	hub.Handle("GET /api/models/{owner}/{name}/tree/{revision}", s.atRevision(s.list))
	files := http.NewServeMux() // its pattern would conflict with the others
	files.Handle("GET /{owner}/{name}/resolve/{revision}/{file...}", s.atRevision(s.resolve))
	hub.Handle("/", files)
	s.URL = s.listen(t, hub, false)
	// Python tells hosts apart by name alone.
	s.storageURL = strings.Replace(s.listen(t, http.HandlerFunc(s.serveLarge), true), "127.0.0.1", "localhost", 1)
	for _, name := range []string{
		"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE",
		"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN",
	} {
		t.Setenv(name, "") // which restores it afterwards
		if err := os.Unsetenv(name); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HF_ENDPOINT", s.URL)
	t.Setenv("HF_HOME", t.TempDir())
	return s
}

func (s *Server) listen(t testing.TB, handler http.Handler, storage bool) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		s.requests = append(s.requests, Request{storage, r.URL.Path, r.Header.Get("Range"), r.Header.Get("Authorization")})
		intercept := s.intercept
		s.mutex.Unlock()
		if intercept == nil || !intercept(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// Publish makes a commit of the model OWNER/NAME, moves a branch to it, and returns its hash.
func (s *Server) Publish(name, branch string, files Files) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	commit := gitHash(fmt.Append(nil, name, len(s.commits)))
	s.commits[name+"@"+commit] = maps.Clone(files)
	s.refs[name+"@"+branch] = commit
	s.refs[name+"@"+commit] = commit
	s.refs[name] = commit
	for _, data := range files {
		s.large[sha256Of(data)] = data
	}
	return commit
}

// Protect makes a model private to a token.
func (s *Server) Protect(name, token string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.tokens[name] = token
}

// Intercept gives f, unless it is nil, each request first. It reports whether it has answered.
func (s *Server) Intercept(f func(http.ResponseWriter, *http.Request) bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.intercept = f
}

// Requests returns those since the last call.
func (s *Server) Requests() []Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

// revision is the commit that a request names.
type revision struct {
	name, commit string
	files        Files
}

func (s *Server) atRevision(answer func(http.ResponseWriter, *http.Request, revision)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("owner") + "/" + r.PathValue("name")
		s.mutex.Lock()
		exists, token := s.refs[name] != "", s.tokens[name]
		commit := s.refs[name+"@"+r.PathValue("revision")]
		files := s.commits[name+"@"+commit]
		s.mutex.Unlock()
		switch {
		case !exists, token != "" && r.Header.Get("Authorization") != "Bearer "+token:
			refuse(w, http.StatusUnauthorized, "RepoNotFound")
		case commit == "":
			refuse(w, http.StatusNotFound, "RevisionNotFound")
		default:
			w.Header().Set("X-Repo-Commit", commit)
			answer(w, r, revision{name, commit, files})
		}
	}
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Error-Code", code)
	http.Error(w, code, status)
}

type object = map[string]any

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the client has left
}

func describe(w http.ResponseWriter, _ *http.Request, at revision) {
	siblings := []object{}
	for _, name := range slices.Sorted(maps.Keys(at.files)) {
		siblings = append(siblings, object{"rfilename": name})
	}
	writeJSON(w, object{"id": at.name, "sha": at.commit, "siblings": siblings})
}

func (s *Server) list(w http.ResponseWriter, r *http.Request, at revision) {
	entries := map[string]object{}
	for name, data := range at.files {
		entries[name] = object{"type": "file", "path": name, "size": len(data), "oid": gitHash(data)}
		if isLarge(name) {
			pointer := fmt.Appendf(nil, "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", sha256Of(data), len(data))
			entries[name]["oid"] = gitHash(pointer)
			entries[name]["lfs"] = object{"oid": sha256Of(data), "size": len(data), "pointerSize": len(pointer)}
		}
		if folder := path.Dir(name); folder != "." {
			entries[folder] = object{"type": "directory", "path": folder, "size": 0, "oid": gitHash([]byte(folder))}
		}
	}
	names := slices.Sorted(maps.Keys(entries))
	start, _ := strconv.Atoi(r.FormValue("cursor")) // 0 if there is none
	end := min(start+pageSize, len(names))
	if end < len(names) {
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?recursive=true&cursor=%d>; rel="next"`, s.URL, r.URL.EscapedPath(), end))
	}
	page := []object{}
	for _, name := range names[start:end] {
		page = append(page, entries[name])
	}
	writeJSON(w, page)
}

func (s *Server) resolve(w http.ResponseWriter, r *http.Request, at revision) {
	name := r.PathValue("file")
	data, found := at.files[name]
	switch {
	case !found:
		refuse(w, http.StatusNotFound, "EntryNotFound")
	case isLarge(name):
		w.Header().Set("X-Linked-Etag", strconv.Quote(sha256Of(data)))
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(data)))
		http.Redirect(w, r, s.storageURL+"/"+sha256Of(data), http.StatusFound)
	default:
		w.Header().Set("ETag", strconv.Quote(gitHash(data)))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

func (s *Server) serveLarge(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	data := s.large[path.Base(r.URL.Path)]
	s.mutex.Unlock()
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

// isLarge reports whether git would hold only a pointer to a file.
func isLarge(name string) bool {
	return !slices.Contains([]string{".json", ".md", ".txt", ".jinja"}, path.Ext(name))
}

func gitHash(data []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data)))
}

func sha256Of(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
