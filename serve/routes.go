package serve

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/serve/internal/message"
	"github.com/tenon/tenon/serve/internal/rpc"
)

// maxControlBytes limits a request that is no inference. It is too small to count toward the memory of requests.
const maxControlBytes = 16 << 10

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

type (
	object  = map[string]any
	handler = func(http.ResponseWriter, *http.Request) error
)

// route is a path of HTTP's or a method of gRPC's.
type route struct {
	method, pattern string
	handle          handler
	keyless         bool // for probes of health, which have no key
}

func (s *Server) routes() []route {
	const get, post = http.MethodGet, http.MethodPost
	describe := asJSON(func(modelID) (serverMetadata, error) { return describeServer(struct{}{}) })
	routes := []route{
		{method: get, pattern: "/v2/health/live", handle: serverLive, keyless: true},
		{method: get, pattern: "/v2/health/ready", handle: s.serverReady, keyless: true},
		{method: get, pattern: "/v2", handle: describe},
		{method: get, pattern: "/v2/{$}", handle: describe},
		{method: get, pattern: "/v2/models/stats", handle: asJSON(s.statistics)},
		{method: post, pattern: "/v2/repository/index", handle: s.serveIndex},
		{method: post, pattern: "/v2/repository/models/{name}/load", handle: serveControl(s.loadModel)},
		{method: post, pattern: "/v2/repository/models/{name}/unload", handle: serveControl(s.unloadModel)},
		{method: get, pattern: "/v1/models", handle: s.listTextModels},
		{method: get, pattern: "/v1/models/{name...}", handle: s.describeTextModel},
		{method: post, pattern: "/v1/embeddings", handle: s.textHandler(embeddingsRoute)},
		{method: post, pattern: "/v1/completions", handle: s.textHandler(completionsRoute)},
		{method: post, pattern: "/v1/chat/completions", handle: s.textHandler(chatRoute)},
		{method: post, pattern: "/v1/rerank", handle: s.textHandler(rerankRoute)},
		{method: get, pattern: "/metrics", handle: s.metrics.write},
	}
	for _, model := range []string{"/v2/models/{name}", "/v2/models/{name}/versions/{version}"} {
		routes = append(routes,
			route{method: get, pattern: model, handle: asJSON(s.describeModel)},
			route{method: get, pattern: model + "/ready", handle: s.modelReady},
			route{method: get, pattern: model + "/config", handle: asJSON(s.modelConfig)},
			route{method: get, pattern: model + "/stats", handle: asJSON(s.statistics)},
			route{method: post, pattern: model + "/infer", handle: s.handleExchange((*exchange).inferBody)})
	}
	return slices.Concat(routes, s.rpcRoutes(), []route{{pattern: "/", handle: noRoute}})
}

func (s *Server) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := s.follow(route, w, r); err != nil {
				s.writeError(w, r, err)
			}
		})
	}
	return mux
}

// follow checks the method too, since the mux would not give its errors as JSON.
func (s *Server) follow(route route, w http.ResponseWriter, r *http.Request) error {
	if !route.keyless {
		if err := s.checkKey(r); err != nil {
			return err
		}
	}
	allowed := []string{route.method}
	if route.method == http.MethodGet {
		allowed = append(allowed, http.MethodHead)
	}
	if route.method != "" && !slices.Contains(allowed, r.Method) {
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		return refuse(http.StatusMethodNotAllowed, "the method is %s, want %s", r.Method, route.method)
	}
	return route.handle(w, r)
}

func noRoute(_ http.ResponseWriter, r *http.Request) error {
	if rpc.Is(r) {
		return refuse(http.StatusNotImplemented, "there is no method %.200q", r.URL.Path)
	}
	return refuse(http.StatusNotFound, "there is no route %.200q", r.URL.Path)
}

// asJSON answers with a message about the model that the path names.
func asJSON[Out any](answer func(modelID) (Out, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		out, err := answer(modelIn(r))
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, message.JSON(out))
	}
}

func serverLive(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, object{"live": true})
}

func (s *Server) serverReady(w http.ResponseWriter, r *http.Request) error {
	fault := s.unready()
	if fault != nil && s.checkKey(r) != nil {
		fault = refuse(http.StatusBadRequest, "the server is not ready") // the cause names a model
	}
	return writeReady(w, object{"live": true}, fault)
}

func (s *Server) modelReady(w http.ResponseWriter, r *http.Request) error {
	e, err := s.find(modelIn(r))
	if err != nil {
		return err
	}
	defer e.users.Done()
	return writeReady(w, object{"name": e.Name}, e.unready())
}

// writeReady says no with a status of 4xx, as the protocol asks.
func writeReady(w http.ResponseWriter, body object, fault error) error {
	body["ready"] = fault == nil
	if fault != nil {
		body["error"] = fault.Error()
		return writeJSON(w, http.StatusBadRequest, body)
	}
	return writeJSON(w, http.StatusOK, body)
}

func (s *Server) serveIndex(w http.ResponseWriter, r *http.Request) error {
	var request indexRequest
	if err := readJSON(r, &request); err != nil {
		return err
	}
	list, err := s.index(request)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, message.JSON(list.Models))
}

func serveControl(act func(controlRequest) (struct{}, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		// Any page in a browser could otherwise unload the models of a server on loopback.
		if err := new(http.CrossOriginProtection).Check(r); err != nil {
			return refusal{http.StatusForbidden, err}
		}
		var body struct{ Parameters map[string]json.RawMessage }
		if err := readJSON(r, &body); err != nil {
			return err
		}
		request := controlRequest{Name: r.PathValue("name")}
		for key := range body.Parameters {
			request.Parameters = append(request.Parameters, parameter{key})
		}
		if _, err := act(request); err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, object{})
	}
}

var errLargeControl = refuse(http.StatusRequestEntityTooLarge,
	"the request is past the limit of %d bytes for one that is no inference; a model comes only from the repository", maxControlBytes)

// readSmall reads the whole of a request that is no inference.
func readSmall(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxControlBytes+1))
	if len(data) > maxControlBytes {
		return nil, errLargeControl
	}
	return data, err
}

// readJSON reads a small body, which may be empty.
func readJSON(r *http.Request, into any) error {
	body, err := readSmall(r.Body)
	if errors.Is(err, errLargeControl) {
		return err
	}
	if err == nil && len(bytes.TrimSpace(body)) > 0 {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "the body is not this route's request in JSON: %w", err)
	}
	return nil
}

func writeJSON(w http.ResponseWriter, status int, body any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	w.WriteHeader(status)
	_, _ = w.Write(text) // if it fails, there is nobody to tell
	return nil
}
