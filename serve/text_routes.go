package serve

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"path"
	"slices"

	"github.com/tenon/tenon/serve/internal/openai"
	"github.com/tenon/tenon/serve/internal/wire"
)

// textRoute is one of the routes that take texts.
type textRoute struct {
	needs   string // the kind of model
	fits    func(*textModel) bool
	decode  func([]byte) (*openai.Request, error)
	respond func(model string, request *openai.Request, results []openai.Result) wire.Body
}

var (
	embeddingsRoute = textRoute{"an embedder", func(t *textModel) bool { return t.embedder != nil }, openai.DecodeEmbeddings, openai.Embeddings}
	rerankRoute     = textRoute{"a reranker", func(t *textModel) bool { return t.reranker != nil }, openai.DecodeRerank, openai.Ranking}

	completionsRoute = textRoute{needs: "a generator", fits: generates, decode: openai.DecodeCompletion}
	chatRoute        = textRoute{needs: "a generator", fits: generates, decode: openai.DecodeChat}
)

func generates(t *textModel) bool { return t.generator != nil }

func (route textRoute) check(name string, in *instance) error {
	switch {
	case in.noText != nil:
		return refuse(http.StatusBadRequest, "model %q takes no texts: %s", name, in.noText.Error())
	case in.text == nil || !route.fits(in.text):
		return refuse(http.StatusBadRequest, "model %q is not %s", name, route.needs)
	}
	return nil
}

// textModels returns, by name, those that fit among the greatest versions.
func (s *Server) textModels(fits func(*textModel) bool) map[string]*textModel {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	found := map[string]*textModel{}
	for name, versions := range s.models {
		if t := versions[len(versions)-1].newest.Load().text; t != nil && fits(t) {
			found[name] = t
		}
	}
	return found
}

func anyText(*textModel) bool { return true }

// nameIn drops the owner from a name on the Hugging Face Hub, by which clients often know a model.
func nameIn(model string) string { return path.Base(model) }

func describeText(name string, t *textModel) object {
	return object{"id": name, "object": "model", "created": t.loaded.Unix(), "owned_by": "tenon"}
}

func (s *Server) listTextModels(w http.ResponseWriter, _ *http.Request) error {
	models := s.textModels(anyText)
	list := []object{}
	for _, name := range slices.Sorted(maps.Keys(models)) {
		list = append(list, describeText(name, models[name]))
	}
	return writeJSON(w, http.StatusOK, object{"object": "list", "data": list})
}

func (s *Server) describeTextModel(w http.ResponseWriter, r *http.Request) error {
	models := s.textModels(anyText)
	name := nameIn(r.PathValue("name"))
	if models[name] == nil {
		return refuse(http.StatusNotFound, "there is no text model %.200q, want one of %q", name, slices.Sorted(maps.Keys(models)))
	}
	return writeJSON(w, http.StatusOK, describeText(name, models[name]))
}

func (s *Server) textHandler(route textRoute) handler {
	return s.handleExchange(func(x *exchange) error {
		// The body names the model. If only one could be meant, a request can still be shed before that is read.
		candidates := slices.Sorted(maps.Keys(s.textModels(route.fits)))
		if len(candidates) == 1 {
			return x.serveTexts(route, candidates[0], nil)
		}
		request, err := x.receiveTexts(x.r.Context(), route)
		if err != nil {
			return err
		}
		if request.Model == "" {
			return refuse(http.StatusBadRequest, `"model" is missing, want %s; there are %q`, route.needs, candidates)
		}
		return x.serveTexts(route, nameIn(request.Model), request)
	})
}

// serveTexts answers with the named model. With a nil request, the body is yet to be read.
func (x *exchange) serveTexts(route textRoute, name string, request *openai.Request) (err error) {
	x.endpoint, err = x.find(modelID{Name: name})
	if err != nil {
		return err
	}
	defer x.endpoint.users.Done()
	return x.admit(func(ctx context.Context) (err error) {
		if request == nil {
			request, err = x.receiveUnlessBusy(ctx, route)
		}
		if err != nil {
			return err
		}
		if wanted := nameIn(cmp.Or(request.Model, name)); wanted != name {
			return refuse(http.StatusNotFound, "there is no model %.200q that is %s, want %q", wanted, route.needs, name)
		}
		return x.answerTexts(ctx, route, request)
	})
}

// receiveUnlessBusy sheds a request whose length shows that it is large, if those wait too long.
func (x *exchange) receiveUnlessBusy(ctx context.Context, route textRoute) (*openai.Request, error) {
	if x.r.ContentLength >= minCoded {
		if err := x.endpoint.largeTexts.Check(0); err != nil {
			return nil, err
		}
	}
	return x.receiveTexts(ctx, route)
}

func (x *exchange) receiveTexts(ctx context.Context, route textRoute) (request *openai.Request, err error) {
	err = x.decodeBody(ctx, func(body []byte) error {
		const copies = 6 // the body, the decoder's growing buffer, and a text as JSON and as a string
		if err := x.hold.Raise(requestBytes + copies*int64(len(body))); err != nil {
			return err
		}
		request, err = route.decode(body)
		return err
	})
	return request, err
}

func (x *exchange) answerTexts(ctx context.Context, route textRoute, request *openai.Request) error {
	e := x.endpoint
	var response wire.Body
	// One instance serves the whole request, since vectors from before and after a reload cannot be compared.
	err := e.use(func(in *instance) (err error) {
		if err := route.check(e.Name, in); err != nil {
			return err
		}
		if request.Completion != nil {
			g := &generation{exchange: x, generator: in.text.generator, request: request.Completion}
			response, err = g.respond(ctx)
			return err
		}
		results, err := x.runTexts(ctx, in, request)
		if err != nil {
			return err
		}
		response = route.respond(e.Name, request, results)
		return x.hold.Add(3 * min(response.TextSize, wire.PieceSize))
	})
	if err != nil || response.JSON == nil { // it has been streamed
		return err
	}
	return x.send(response)
}
