package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/serve/internal/budget"
	"github.com/tenon/tenon/serve/internal/queue"
)

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

type object = map[string]any

func (s *Server) routes() *http.ServeMux {
	mux := http.NewServeMux()
	// The mux would check methods too, but not give its errors as JSON.
	route := func(pattern string, handle func(http.ResponseWriter, *http.Request) error, methods ...string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if !slices.Contains(methods, r.Method) {
				w.Header().Set("Allow", strings.Join(methods, ", "))
				s.writeError(w, r, refuse(http.StatusMethodNotAllowed, "the method is %s, want %s", r.Method, methods[0]))
			} else if err := handle(w, r); err != nil {
				s.writeError(w, r, err)
			}
		})
	}
	get := []string{http.MethodGet, http.MethodHead}
	route("/v2", describeServer, get...)
	route("/v2/{$}", describeServer, get...)
	route("/v2/health/live", func(w http.ResponseWriter, _ *http.Request) error {
		return writeJSON(w, http.StatusOK, object{"live": true})
	}, get...)
	route("/v2/health/ready", func(w http.ResponseWriter, _ *http.Request) error {
		return s.writeReady(w, object{"live": true}, s.lost())
	}, get...)
	for _, model := range []string{"/v2/models/{name}", "/v2/models/{name}/versions/{version}"} {
		route(model, s.describeModel, get...)
		route(model+"/ready", s.modelReady, get...)
		route(model+"/infer", s.handleExchange((*exchange).infer), http.MethodPost)
	}
	route("/v1/models", s.listTextModels, get...)
	route("/v1/models/{name...}", s.describeTextModel, get...)
	route("/v1/embeddings", s.textHandler(embeddingsRoute), http.MethodPost)
	route("/v1/completions", s.textHandler(completionsRoute), http.MethodPost)
	route("/v1/chat/completions", s.textHandler(chatRoute), http.MethodPost)
	route("/v1/rerank", s.textHandler(rerankRoute), http.MethodPost)
	route("/metrics", s.metrics.write, get...)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.writeError(w, r, refuse(http.StatusNotFound, "there is no route %.200q", r.URL.Path))
	})
	return mux
}

var extensions = []string{"binary_tensor_data", "sequence", "sequence(string_id)"}

func describeServer(w http.ResponseWriter, _ *http.Request) error {
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == "github.com/tenon/tenon" && module.Version != "" {
				version = module.Version
			}
		}
	}
	return writeJSON(w, http.StatusOK, object{"name": "tenon", "version": version, "extensions": extensions})
}

func (s *Server) describeModel(w http.ResponseWriter, r *http.Request) error {
	e, err := s.find(r)
	if err != nil {
		return err
	}
	defer e.users.Done()
	ports := e.newest.Load()
	return writeJSON(w, http.StatusOK, object{
		"name": e.Name, "versions": s.versionsOf(e.Name), "platform": "onnx_onnxv1", "inputs": ports.inputs, "outputs": ports.outputs,
	})
}

func (s *Server) modelReady(w http.ResponseWriter, r *http.Request) error {
	e, err := s.find(r)
	if err != nil {
		return err
	}
	defer e.users.Done()
	return s.writeReady(w, object{"name": e.Name}, e.newest.Load().lost())
}

// writeReady says no with a status of 4xx, as the protocol asks.
func (s *Server) writeReady(w http.ResponseWriter, body object, fault error) error {
	if !s.isOpen() {
		fault = tenon.ErrClosed
	}
	body["ready"] = fault == nil
	if fault != nil {
		body["error"] = fault.Error()
		return writeJSON(w, http.StatusBadRequest, body)
	}
	return writeJSON(w, http.StatusOK, body)
}

func writeJSON(w http.ResponseWriter, status int, body object) error {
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

// refusal is an error with its status.
type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

func (r refusal) Unwrap() error { return r.error }

func statusOf(err error) int {
	switch r, refused := errors.AsType[refusal](err); {
	case err == nil:
		return http.StatusOK
	case errors.Is(err, budget.ErrFull), errors.Is(err, queue.ErrOverloaded), errors.Is(err, tenon.ErrClosed), errors.Is(err, backend.ErrDeviceLost):
		return http.StatusServiceUnavailable
	case errors.Is(err, budget.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case refused:
		return r.status
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	case errors.Is(err, context.Canceled):
		return statusClientLeft
	case errors.As(err, new(*tenon.InputError)):
		return http.StatusBadRequest
	case errors.Is(err, scheduler.ErrPanic):
		return http.StatusInternalServerError
	case errors.As(err, new(*tenon.NodeError)), errors.As(err, new(*tenon.LimitError)):
		return http.StatusUnprocessableEntity
	}
	return http.StatusInternalServerError
}
