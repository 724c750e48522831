package serve

import (
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tenon/tenon/serve/internal/openai"
	"github.com/tenon/tenon/serve/internal/queue"
	"github.com/tenon/tenon/serve/internal/rpc"
	"github.com/tenon/tenon/serve/internal/wire"
)

const (
	maxSkipped    = 256 << 10 // the largest unread body that package http discards by itself
	maxDiscarding = 5 * time.Second
)

func (x *exchange) inferBody() error { return x.inferTensors(modelIn(x.r), overHTTP{x}) }

// overHTTP is the transport of tensors in a body.
type overHTTP struct{ *exchange }

func (x overHTTP) receive(ctx context.Context) (request *wire.Request, err error) {
	err = x.decodeBody(ctx, func(body []byte) (err error) {
		request, err = x.endpoint.newest.Load().decode(body, x.r.Header.Get(wire.LengthHeader), x.reserveBeside(int64(cap(body))))
		return err
	})
	return request, err
}

func (x overHTTP) reply(response wire.Response) error { return x.send(response.Body()) }

// reserveBeside holds what is decoded, beside a body of this size.
func (x *exchange) reserveBeside(size int64) wire.Reserve {
	return func(more int64) error {
		size += more
		return x.hold.Raise(requestBytes + size)
	}
}

func (x *exchange) decodeBody(ctx context.Context, decode func(body []byte) error) error {
	body, err := x.readBody()
	if err != nil {
		return err
	}
	return x.decode(ctx, x.textLength(int64(len(body))), func() error { return decode(body) })
}

// decode does work on so many bytes of text, under a permit of the codec if they are many.
func (x *exchange) decode(ctx context.Context, text int64, work func() error) (err error) {
	var permit *queue.Permit
	if text >= minCoded {
		permit, err = x.codec.Enter(ctx, int(text))
		if err != nil {
			return err
		}
	}
	err = work()
	permit.Done(int(text) * costOf(err))
	if err != nil {
		return refusal{http.StatusBadRequest, err}
	}
	return nil
}

// textLength returns the bytes of JSON in a body of this size.
func (x *exchange) textLength(size int64) int64 {
	if length, err := strconv.ParseInt(x.r.Header.Get(wire.LengthHeader), 10, 64); err == nil {
		return min(length, size)
	}
	return size
}

func (x *exchange) readBody() ([]byte, error) {
	limit := x.config.MaxBodyBytes
	if x.r.ContentLength > limit {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body has %d bytes, past the limit of %d", x.r.ContentLength, limit)
	}
	control := http.NewResponseController(x.w)
	t := x.newTransfer(x.r, control.SetReadDeadline)
	reader, err := decompress(http.MaxBytesReader(x.w, renewingReader{x.r.Body, t}, limit), "Content-Encoding", x.r.Header.Get("Content-Encoding"))
	var body []byte
	if err == nil {
		body, err = x.readAll(http.MaxBytesReader(x.w, io.NopCloser(reader), limit), x.r.ContentLength)
	}
	hurried := t.finish()
	if err == nil {
		_ = control.SetReadDeadline(time.Time{}) // if it passed, package http would take the client for gone
	}
	return body, x.bodyError(err, hurried)
}

// bodyError gives its status to an error in reading a body. Hurried says that the server's stopping shortened the time for it.
func (s *Server) bodyError(err error, hurried bool) error {
	switch stalled := errors.Is(err, os.ErrDeadlineExceeded); {
	case err == nil:
		return nil
	case errors.As(err, new(*http.MaxBytesError)):
		return refuse(http.StatusRequestEntityTooLarge, "the body, once decompressed, is past the limit of %d bytes", s.config.MaxBodyBytes)
	case stalled && hurried:
		return refuse(http.StatusServiceUnavailable, "the server is stopping, and the body has not arrived")
	case stalled:
		return refuse(http.StatusRequestTimeout, "the body stalled, or did not arrive within the timeout of %v", s.config.Timeout)
	case errors.As(err, new(refusal)), statusOf(err) != http.StatusInternalServerError:
		return err
	}
	return refuse(http.StatusBadRequest, "reading the body: %w", err)
}

// decompress undoes the encoding that a header of this name gives.
func decompress(body io.Reader, header, encoding string) (io.Reader, error) {
	switch strings.ToLower(encoding) {
	case "", "identity":
		return body, nil
	case "gzip":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	}
	return nil, refuse(http.StatusUnsupportedMediaType, "the %s is %.40q, want gzip, deflate or none", header, encoding)
}

// readAll holds twice its buffer before it allocates that: the rest is for the decoded inputs, or the buffer that it outgrew.
// So a body of known length is refused before any of it is read, or not at all.
func (x *exchange) readAll(reader io.Reader, length int64) (body []byte, err error) {
	const leastGrown = 16 << 10
	for size := max(length, 0) + 1; ; size = min(max(2*size, leastGrown), x.config.MaxBodyBytes) + 1 {
		if err := x.hold.Raise(requestBytes + 2*size); err != nil {
			return nil, err
		}
		body = append(make([]byte, 0, size), body...)
		for len(body) < cap(body) {
			n, err := reader.Read(body[len(body):cap(body)])
			body = body[:len(body)+n]
			if err == io.EOF {
				return body, nil
			}
			if err != nil {
				return nil, err
			}
		}
	}
}

// writeError answers at once, and then discards what is left of a large body. A client
// of HTTP/1 that reads only when it has sent everything would otherwise see a broken pipe, and no status.
func (s *Server) writeError(w http.ResponseWriter, r *http.Request, err error) {
	if errors.As(err, new(cutShort)) {
		if r.Context().Value(http.ServerContextKey) != nil {
			panic(http.ErrAbortHandler) // which breaks the connection, so that the client cannot take a part for the whole
		}
		return
	}
	if rpc.Is(r) {
		rpc.Begin(w.Header())
		endCall(w, false, err)
		return
	}
	status, large := statusOf(err), r.ProtoMajor < 2 && (r.ContentLength < 0 || r.ContentLength >= maxSkipped)
	if large {
		w.Header().Set("Connection", "close")
	}
	switch status {
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusUnsupportedMediaType:
		w.Header().Set("Accept-Encoding", "gzip, deflate")
	}
	control, patience := http.NewResponseController(w), min(maxDiscarding, s.config.Timeout)
	body := object{"error": err.Error()}
	if strings.HasPrefix(r.URL.Path, "/v1/") {
		body["error"] = openai.Error(status, err.Error())
	}
	_ = writeJSON(w, status, body) // a string can always be encoded
	if large && control.Flush() == nil && control.SetReadDeadline(time.Now().Add(patience)) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}
