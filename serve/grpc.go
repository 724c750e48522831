package serve

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/tenon/tenon/serve/internal/message"
	"github.com/tenon/tenon/serve/internal/rpc"
	"github.com/tenon/tenon/serve/internal/triton"
)

const inferenceService, healthService = "inference.GRPCInferenceService", "grpc.health.v1.Health"

func (s *Server) rpcRoutes() []route {
	method := func(service, name string, serve func(*call) error, keyless bool) route {
		return route{http.MethodPost, "/" + service + "/" + name, s.handleCall(serve), keyless}
	}
	const keyless, keyed = true, false
	return []route{
		method(healthService, "Check", unary(s.checkHealth), keyless),
		method(healthService, "List", unary(s.listHealth), keyless),
		method(healthService, "Watch", (*call).watchHealth, keyless),
		method(inferenceService, "ServerLive", unary(func(struct{}) (verdict, error) { return verdict{true}, nil }), keyless),
		method(inferenceService, "ServerReady", unary(func(struct{}) (verdict, error) { return verdict{s.unready() == nil}, nil }), keyless),
		method(inferenceService, "ModelReady", unary(s.isModelReady), keyed),
		method(inferenceService, "ServerMetadata", unary(describeServer), keyed),
		method(inferenceService, "ModelMetadata", unary(s.describeModel), keyed),
		method(inferenceService, "ModelInfer", (*call).infer, keyed),
		method(inferenceService, "ModelStreamInfer", (*call).inferStream, keyed),
		method(inferenceService, "ModelConfig", unary(s.wrappedConfig), keyed),
		method(inferenceService, "ModelStatistics", unary(s.statistics), keyed),
		method(inferenceService, "RepositoryIndex", unary(s.index), keyed),
		method(inferenceService, "RepositoryModelLoad", unary(s.loadModel), keyed),
		method(inferenceService, "RepositoryModelUnload", unary(s.unloadModel), keyed),
	}
}

// verdict is the response that says whether something is live or ready.
type verdict struct {
	Yes bool `pb:"ready,1"`
}

// isModelReady says no of a model that is not there, as Triton does.
func (s *Server) isModelReady(id modelID) (verdict, error) {
	e, err := s.find(id)
	if err != nil {
		return verdict{false}, nil
	}
	defer e.users.Done()
	return verdict{e.unready() == nil}, nil
}

type configResponse struct {
	Config *triton.Config `pb:"config,1"`
}

func (s *Server) wrappedConfig(id modelID) (configResponse, error) {
	config, err := s.modelConfig(id)
	return configResponse{config}, err
}

// call is one call of gRPC. One goroutine at a time reads it, and one at a time writes.
type call struct {
	*Server
	w     http.ResponseWriter
	r     *http.Request
	begun bool // whether a message has been written

	reading, writing lazyDeadline
}

func (s *Server) handleCall(serve func(*call) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !rpc.Is(r) {
			return refuse(http.StatusUnsupportedMediaType, "the request is %s with the Content-Type %.40q, want HTTP/2 with %s",
				r.Proto, r.Header.Get("Content-Type"), rpc.ContentType)
		}
		if text := r.Header.Get("Grpc-Timeout"); text != "" {
			timeout, err := rpc.ParseTimeout(text)
			if err != nil {
				return refusal{http.StatusBadRequest, err}
			}
			// It is the client that leaves then, so this is no timeout of the server's in the log and the metrics.
			ctx, cancel := context.WithCancelCause(r.Context())
			defer cancel(nil)
			defer time.AfterFunc(timeout, func() { cancel(context.DeadlineExceeded) }).Stop()
			r = r.WithContext(ctx)
		}
		control := http.NewResponseController(w)
		c := &call{Server: s, w: w, r: r}
		c.reading.apply, c.writing.apply = control.SetReadDeadline, control.SetWriteDeadline
		defer c.reading.close()
		defer c.writing.close()
		rpc.Begin(w.Header())
		err := serve(c)
		if err != nil && r.Context().Err() != nil {
			err = context.Cause(r.Context())
		}
		endCall(w, c.begun, err)
		return nil
	}
}

func endCall(w http.ResponseWriter, begun bool, err error) {
	text := ""
	if err != nil {
		text = err.Error()
	}
	rpc.End(w.Header(), begun, codeOf(err), text)
}

// unary makes a method of a function from one small message to another.
func unary[In, Out any](answer func(In) (Out, error)) func(*call) error {
	return func(c *call) error {
		var in In
		if err := c.readSmall(&in); err != nil {
			return err
		}
		out, err := answer(in)
		if err != nil {
			return err
		}
		return c.write(rpc.Frame(message.Marshal(out)))
	}
}

var errNoMessage = refuse(http.StatusBadRequest, "the call has no message, want one")

func (c *call) readSmall(into any) error {
	t := c.newTransfer(c.r, c.reading.set)
	defer c.reading.clear()
	defer t.finish()
	body := renewingReader{c.r.Body, t}
	prefix, err := rpc.ReadPrefix(body)
	if errors.Is(err, io.EOF) {
		return errNoMessage
	}
	var data []byte
	if err == nil {
		data, err = c.readWhole(body, prefix)
	}
	if err == nil {
		err = message.Unmarshal(data, into)
	}
	return c.bodyError(err, false)
}

func (c *call) readWhole(body io.Reader, prefix rpc.Prefix) ([]byte, error) {
	if prefix.Size > maxControlBytes {
		return nil, errLargeControl
	}
	reader, err := c.open(&messageReader{body, prefix.Size}, prefix)
	if err != nil {
		return nil, err
	}
	return readSmall(reader)
}

// open returns a message's bytes, decompressed.
func (c *call) open(body io.Reader, prefix rpc.Prefix) (io.Reader, error) {
	if !prefix.Compressed {
		return body, nil
	}
	encoding := c.r.Header.Get("Grpc-Encoding")
	if encoding == "" || encoding == "identity" {
		return nil, refuse(http.StatusBadRequest, "the message is compressed, but the call has no grpc-encoding")
	}
	return decompress(body, "grpc-encoding", encoding)
}

// messageReader reads what is left of one message.
type messageReader struct {
	body io.Reader
	left int64
}

func (m *messageReader) Read(p []byte) (int, error) {
	if m.left == 0 {
		return 0, io.EOF
	}
	n, err := m.body.Read(p[:min(int64(len(p)), m.left)])
	m.left -= int64(n)
	if err == io.EOF && m.left > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (c *call) write(piece []byte) error {
	c.begun = true
	_, err := c.w.Write(piece)
	return writeFault(err)
}

// send writes a message, which its client must keep taking. Flush is for one of a stream.
func (c *call) send(size int64, pieces iter.Seq[[]byte], flush bool) error {
	t := c.newTransfer(c.r, c.writing.set)
	defer c.writing.clear()
	defer t.finish()
	t.renew()
	if err := c.write(rpc.AppendPrefix(nil, size)); err != nil {
		return err
	}
	for piece := range pieces {
		t.renew()
		if err := c.write(piece); err != nil {
			return err
		}
	}
	if !flush {
		return nil
	}
	return writeFault(http.NewResponseController(c.w).Flush())
}

// writeNow sends a small message of a stream.
func (c *call) writeNow(data []byte) error {
	return c.send(int64(len(data)), slices.Values([][]byte{data}), true)
}

// beginStream lifts the deadlines that the HTTP server gives a whole call, and returns a context that ends when the server stops.
func (c *call) beginStream() (stopping context.Context, release func()) {
	_ = c.reading.apply(time.Time{}) // not every writer has deadlines
	_ = c.writing.apply(time.Time{})
	stopping, stop := context.WithCancel(c.closing)
	l := listenerOf(c.r)
	if l == nil {
		return stopping, stop
	}
	unwatch := context.AfterFunc(l.stopping, stop)
	return stopping, func() {
		unwatch()
		stop()
	}
}

var errStopping = refuse(http.StatusServiceUnavailable, "the server is stopping")
