package serve

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/serve/internal/wire"
)

// statusClientLeft is nginx's status for a request that its client gave up. It is seen in logs and metrics.
const statusClientLeft = 499

func (s *Server) infer(w http.ResponseWriter, r *http.Request) error {
	e, err := s.find(r)
	if err != nil {
		return err
	}
	start := time.Now()
	id, err := s.admit(w, r, e)
	status, took := statusOf(err), time.Since(start)
	s.metrics.requests.Add(e.labels.With("code", strconv.Itoa(status)), 1)
	if err == nil {
		s.metrics.requestTime.Add(e.labels, took.Seconds())
		e.log.DebugContext(r.Context(), "inference", "id", id, "took", took)
		return nil
	}
	level := slog.LevelDebug // a client's mistakes must not fill the log
	if status == http.StatusInternalServerError {
		level = slog.LevelError
	} else if status == http.StatusGatewayTimeout || status == http.StatusUnprocessableEntity {
		level = slog.LevelWarn
	}
	e.log.Log(r.Context(), level, "inference failed", "id", id, "took", took, "status", status, "error", err)
	return err
}

// admit answers a request if there is room. It decides before the body is read, so that the queue's limit bounds memory.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, e *endpoint) (id string, err error) {
	if !s.enter() {
		return "", tenon.ErrClosed
	}
	defer s.work.Done()
	select {
	case e.places <- struct{}{}:
		s.metrics.inHand.Add(e.labels, 1)
		defer func() {
			<-e.places
			s.metrics.inHand.Add(e.labels, -1)
		}()
	default:
		w.Header().Set("Retry-After", "1")
		return "", refuse(http.StatusServiceUnavailable, "the queue of model %q is full, at its limit of %d requests", e.Name, e.MaxQueue)
	}
	ctx, cancel := context.WithTimeout(r.Context(), s.config.Timeout)
	defer cancel()
	body, err := s.readBody(w, r)
	if err != nil {
		return "", err
	}
	request, err := e.ports.Load().decode(body, r.Header.Get(wire.LengthHeader))
	if err != nil {
		return "", refusal{http.StatusBadRequest, err}
	}
	parts, err := e.answer(ctx, request)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		err = refuse(http.StatusGatewayTimeout, "the request was not answered within the timeout of %v", s.config.Timeout)
	case errors.Is(err, context.Canceled):
		err = refusal{statusClientLeft, err}
	case err == nil:
		s.writeBody(w, r, parts)
	}
	return request.ID, err
}

// answer returns the parts of the response's body.
func (e *endpoint) answer(ctx context.Context, request *wire.Request) ([][]byte, error) {
	ports := e.ports.Load()
	in, err := ports.read(request)
	if err != nil {
		return nil, refusal{http.StatusBadRequest, err}
	}
	out, err := e.schedule(ctx, in)
	if err != nil {
		return nil, err
	}
	outputs, err := out.ports.write(out.Out, request)
	if err != nil {
		return nil, refusal{http.StatusUnprocessableEntity, err}
	}
	parts, err := wire.Response{Model: e.Name, Version: e.Version, ID: request.ID, Outputs: outputs}.Encode()
	if err != nil {
		return nil, refusal{http.StatusUnprocessableEntity, err}
	}
	return parts, nil
}
