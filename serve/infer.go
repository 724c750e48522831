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
	start    time.Time
	text     int64 // the bytes of JSON in the request, or what costs as much to decode; -1 if that is not known
	endpoint *endpoint
	missing  error // if the endpoint is unloaded, and lives on for its sequences: the answer to any other request
	hold     budget.Hold
	id       string
	rows     int // what it counts for in the statistics
}

// transport is how the tensors of an exchange come and go.
type transport interface {
	receive(context.Context) (*wire.Request, error)
	reply(wire.Response) error
}

// begin returns an exchange that the server waits for when it stops, until [exchange.end].
func (s *Server) begin(w http.ResponseWriter, r *http.Request) (*exchange, error) {
	if !s.enter() {
		return nil, tenon.ErrClosed
	}
	if l := listenerOf(r); l != nil {
		l.inHand.Add(1)
	}
	return &exchange{Server: s, w: w, r: r, start: time.Now(), hold: budget.Hold{Budget: &s.memory}, rows: 1}, nil
}

func (x *exchange) end() {
	x.hold.Release()
	if l := listenerOf(x.r); l != nil {
		l.inHand.Add(-1)
	}
	x.work.Done()
}

func (s *Server) handleExchange(serve func(*exchange) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		x, err := s.begin(w, r)
		if err != nil {
			return err
		}
		defer x.end()
		x.text = -1
		if r.ContentLength >= 0 {
			x.text = x.textLength(r.ContentLength)
		}
		return serve(x)
	}
}

func (x *exchange) inferTensors(id modelID, via transport) error {
	x.endpoint, x.missing = x.find(id)
	if x.missing != nil {
		x.endpoint = x.sequences.find(id.Name, id.Version)
	}
	if x.endpoint == nil {
		return x.missing
	}
	defer x.endpoint.users.Done()
	return x.admit(func(ctx context.Context) error { return x.answerTensors(ctx, id.Version, via) })
}

// admit answers a request if there is room, and records how that went.
func (x *exchange) admit(answer func(context.Context) error) error {
	ctx, span := x.traceRequest(x.r.Context())
	err := x.ifRoom(ctx, answer)
	if _, explained := errors.AsType[refusal](err); !explained && errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the request was not answered within the timeout of %v: %w", x.config.Timeout, err)
	}
	x.record(ctx, err)
	x.endRequest(span, err)
	return err
}

func (x *exchange) record(ctx context.Context, err error) {
	e, status, took := x.endpoint, statusOf(err), time.Since(x.start)
	e.tally.Request(took, x.rows, err == nil)
	x.metrics.requests.Add(e.labels.With("code", strconv.Itoa(status)), 1)
	if err == nil {
		x.metrics.requestTime.Add(e.labels, took.Seconds())
		e.log.DebugContext(ctx, "inference", "id", x.id, "took", took)
		return
	}
	level := slog.LevelDebug // neither a client's mistakes nor overload may fill the log
	if status == http.StatusInternalServerError {
		level = slog.LevelError
	} else if status == http.StatusGatewayTimeout || status == http.StatusUnprocessableEntity {
		level = slog.LevelWarn
	}
	e.log.Log(ctx, level, "inference failed", "id", x.id, "took", took, "status", status, "error", err)
}

// ifRoom decides before the body is read, so that a refusal costs little.
func (x *exchange) ifRoom(ctx context.Context, answer func(context.Context) error) error {
	e := x.endpoint
	defer e.inHand.Add(-1)
	if err := x.checkRoom(e.inHand.Add(1)); err != nil {
		return err
	}
	x.metrics.inHand.Add(e.labels, 1)
	defer x.metrics.inHand.Add(e.labels, -1)
	ctx, cancel := context.WithDeadline(ctx, x.start.Add(x.config.Timeout))
	defer cancel()
	return answer(ctx)
}

func (x *exchange) answerTensors(ctx context.Context, version string, via transport) error {
	e := x.endpoint
	if e.newest.Load().generates() {
		return refuse(http.StatusBadRequest, "model %q generates text, under /v1; to give it tensors, serve its ONNX file by itself", e.Name)
	}
	request, err := via.receive(ctx)
	if err != nil {
		return err
	}
	x.id = request.ID
	place, newest := request.Sequence, e.newest.Load()
	key := sequenceKey{e.Name, version, place.ID}
	continues := place.ID != nil && !place.Start && x.sequences.has(key)
	switch {
	case x.missing != nil && !continues:
		return x.missing
	case continues, place.ID != nil && newest.isStateful():
		return x.answerInSequence(ctx, request, key, via)
	case newest.config.Sequences != nil:
		return refuse(http.StatusBadRequest, "model %q has sequence_batching, so a request needs the parameter sequence_id", e.Name)
	}
	return x.answer(ctx, request, via)
}

// checkRoom refuses a request that is one too many in hand, or that would wait too long for its run and, if it has much
// text either way, for the codec.
func (x *exchange) checkRoom(inHand int64) error {
	e := x.endpoint
	if e.MaxQueue > 0 && inHand > int64(e.MaxQueue) {
		return refuse(http.StatusServiceUnavailable, "the queue of model %q is full, at its limit of %d requests", e.Name, e.MaxQueue)
	}
	codes := x.text < 0 || x.text >= minCoded || e.encodes.Load()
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
func (x *exchange) inputsOf(request *wire.Request, model *instance) (tenon.Values, error) {
	in, err := model.read(request)
	if err != nil {
		return nil, refusal{http.StatusBadRequest, err}
	}
	request.Inputs, x.rows = nil, model.rowsOf(in)
	size := int64(requestBytes)
	for _, value := range in {
		size += 2 * footprint(value) // with room for outputs as large, which can be counted only once they exist
	}
	return in, x.hold.Raise(size)
}

func (x *exchange) answer(ctx context.Context, request *wire.Request, via transport) error {
	e := x.endpoint
	in, err := x.inputsOf(request, e.newest.Load())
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
	return via.reply(response)
}

func (x *exchange) answerInSequence(ctx context.Context, request *wire.Request, key sequenceKey, via transport) (err error) {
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
	in, err := x.inputsOf(request, q.instance)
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
	if err := via.reply(response); err != nil {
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
	return response, requestBytes + int64(len(request.ID)) + size + 3*min(response.Body().TextSize, wire.PieceSize), nil
}
