package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/serve/internal/budget"
	"github.com/tenon/tenon/serve/internal/wire"
)

const (
	// statusClientLeft is nginx's status for a request that its client gave up. It is seen in logs and metrics.
	statusClientLeft = 499
	// requestBytes is the memory that any request takes, for its goroutines and its connection's buffers.
	requestBytes = 32 << 10
	// minCoded is the least that is worth a permit of the codec.
	minCoded = 16 << 10
)

// exchange is one inference, from its header to its response.
type exchange struct {
	*Server
	w        http.ResponseWriter
	r        *http.Request
	endpoint *endpoint
	missing  error // if the endpoint is unloaded, and lives on for its sequences: the answer to any other request
	hold     budget.Hold
	id       string
}

// handleExchange returns a handler that the server waits for when it stops.
func (s *Server) handleExchange(serve func(*exchange) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !s.enter() {
			return tenon.ErrClosed
		}
		defer s.work.Done()
		if l := listenerOf(r); l != nil {
			l.inHand.Add(1)
			defer l.inHand.Add(-1)
		}
		x := &exchange{Server: s, w: w, r: r, hold: budget.Hold{Budget: &s.memory}}
		defer x.hold.Release()
		return serve(x)
	}
}

func (x *exchange) infer() error {
	x.endpoint, x.missing = x.find(x.r)
	if x.missing != nil {
		x.endpoint = x.sequences.find(x.r.PathValue("name"), x.r.PathValue("version"))
	}
	if x.endpoint == nil {
		return x.missing
	}
	defer x.endpoint.users.Done()
	return x.admit(x.answerTensors)
}

// admit answers a request if there is room, and records how that went.
func (x *exchange) admit(answer func(context.Context) error) error {
	start := time.Now()
	err := x.ifRoom(answer)
	if _, explained := errors.AsType[refusal](err); !explained && errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the request was not answered within the timeout of %v: %w", x.config.Timeout, err)
	}
	x.record(time.Since(start), err)
	return err
}

func (x *exchange) record(took time.Duration, err error) {
	e, status := x.endpoint, statusOf(err)
	x.metrics.requests.Add(e.labels.With("code", strconv.Itoa(status)), 1)
	if err == nil {
		x.metrics.requestTime.Add(e.labels, took.Seconds())
		e.log.DebugContext(x.r.Context(), "inference", "id", x.id, "took", took)
		return
	}
	level := slog.LevelDebug // neither a client's mistakes nor overload may fill the log
	if status == http.StatusInternalServerError {
		level = slog.LevelError
	} else if status == http.StatusGatewayTimeout || status == http.StatusUnprocessableEntity {
		level = slog.LevelWarn
	}
	e.log.Log(x.r.Context(), level, "inference failed", "id", x.id, "took", took, "status", status, "error", err)
}

// ifRoom decides before the body is read, so that a refusal costs little.
func (x *exchange) ifRoom(answer func(context.Context) error) error {
	e := x.endpoint
	defer e.inHand.Add(-1)
	if count := e.inHand.Add(1); e.MaxQueue > 0 && count > int64(e.MaxQueue) {
		return refuse(http.StatusServiceUnavailable, "the queue of model %q is full, at its limit of %d requests", e.Name, e.MaxQueue)
	}
	if err := x.checkWait(); err != nil {
		return err
	}
	x.metrics.inHand.Add(e.labels, 1)
	defer x.metrics.inHand.Add(e.labels, -1)
	ctx, cancel := context.WithTimeout(x.r.Context(), x.config.Timeout)
	defer cancel()
	return answer(ctx)
}

func (x *exchange) answerTensors(ctx context.Context) error {
	e := x.endpoint
	if e.newest.Load().generates() {
		return refuse(http.StatusBadRequest, "model %q generates text, under /v1; to give it tensors, serve its ONNX file by itself", e.Name)
	}
	request, err := x.receive(ctx)
	if err != nil {
		return err
	}
	x.id = request.ID
	place, newest := request.Sequence, e.newest.Load()
	key := sequenceKey{e.Name, x.r.PathValue("version"), place.ID}
	continues := place.ID != nil && !place.Start && x.sequences.has(key)
	switch {
	case x.missing != nil && !continues:
		return x.missing
	case continues, place.ID != nil && newest.isStateful():
		return x.answerInSequence(ctx, request, key)
	case newest.config.Sequences != nil:
		return refuse(http.StatusBadRequest, "model %q has sequence_batching, so a request needs the parameter sequence_id", e.Name)
	}
	return x.answer(ctx, request)
}

// checkWait refuses a request that would wait too long for its run and, if it has much text either way, for the codec.
func (x *exchange) checkWait() error {
	e := x.endpoint
	codes := x.r.ContentLength < 0 || x.textLength(x.r.ContentLength) >= minCoded || e.encodes.Load()
	switch joins := e.isFilling(); { // a place in a batch costs no wait of its own
	case joins && codes:
		return x.codec.Check(0)
	case joins:
		return nil
	case codes:
		return e.runs.Check(x.codec.Wait())
	}
	return e.runs.Check(0)
}

// inputsOf returns what the model is to be given, and takes it out of the request, which outlives it.
func (x *exchange) inputsOf(request *wire.Request, p *ports) (tenon.Values, error) {
	in, err := p.read(request)
	if err != nil {
		return nil, refusal{http.StatusBadRequest, err}
	}
	request.Inputs = nil
	size := int64(requestBytes)
	for _, value := range in {
		size += 2 * footprint(value) // with room for outputs as large, which can be counted only once they exist
	}
	return in, x.hold.Raise(size)
}

func (x *exchange) answer(ctx context.Context, request *wire.Request) error {
	e := x.endpoint
	in, err := x.inputsOf(request, e.newest.Load().ports)
	if err != nil {
		return err
	}
	out, err := e.schedule(ctx, in)
	if _, unfit := errors.AsType[*tenon.InputError](err); unfit && request.Sequence.ID != nil {
		return fmt.Errorf("%w; the model keeps no state for a sequence, which takes feedback or the state of a config.pbtxt", err)
	}
	if err != nil {
		return err
	}
	response, size, err := e.respond(request, out.ports, out.Out)
	if err != nil {
		return err
	}
	err = x.hold.Set(size)
	if errors.Is(err, budget.ErrTooLarge) {
		return refuse(http.StatusUnprocessableEntity, "the outputs cannot be held: %s", err.Error())
	}
	if err != nil {
		return err
	}
	return x.send(response)
}

func (x *exchange) answerInSequence(ctx context.Context, request *wire.Request, key sequenceKey) (err error) {
	var q *sequence
	place := request.Sequence
	if place.Start {
		q, err = x.sequences.start(key, x.endpoint)
	} else {
		q, err = x.sequences.resume(ctx, key)
	}
	if err != nil {
		return err
	}
	end := place.Start // a start that fails begins nothing
	defer func() { x.sequences.unlock(q, end) }()
	in, err := x.inputsOf(request, q.instance.ports)
	if err != nil {
		return err
	}
	out, err := q.run(ctx, in, place)
	if err != nil {
		return err
	}
	end = true // a client that gets no answer now would repeat the step, and have it count twice
	response, size, err := q.endpoint.respond(request, q.instance.ports, out)
	if err != nil {
		return err
	}
	x.hold.Force(size)
	if err := x.send(response); err != nil {
		return err
	}
	end = place.End
	return nil
}

// respond returns the response, and the memory that it takes while it is sent.
func (e *endpoint) respond(request *wire.Request, p *ports, out tenon.Values) (response wire.Response, size int64, err error) {
	response = wire.Response{Model: e.Name, Version: e.Version, ID: request.ID}
	response.Outputs, err = p.write(out, request)
	if err == nil {
		err = response.Check()
	}
	if err != nil {
		return response, 0, refusal{http.StatusUnprocessableEntity, err}
	}
	for _, output := range response.Outputs {
		size += wire.Footprint(output.Tensor)
	}
	text, _, _ := response.Sizes()
	return response, requestBytes + int64(len(request.ID)) + size + 3*min(text, wire.PieceSize), nil
}
