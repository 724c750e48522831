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

	"github.com/tenon/tenon/serve/internal/budget"
	"github.com/tenon/tenon/serve/internal/openai"
	"github.com/tenon/tenon/serve/internal/queue"
	"github.com/tenon/tenon/serve/internal/wire"
)

const (
	maxSkipped    = 256 << 10 // the largest unread body that package http discards by itself
	maxDiscarding = 5 * time.Second
)

// receive reads and decodes the request.
func (x *exchange) receive(ctx context.Context) (request *wire.Request, err error) {
	err = x.decodeBody(ctx, func(body []byte) (err error) {
		size := requestBytes + int64(cap(body))
		request, err = x.endpoint.newest.Load().decode(body, x.r.Header.Get(wire.LengthHeader), func(more int64) error {
			size += more
			return x.hold.Raise(size)
		})
		return err
	})
	return request, err
}

// decodeBody reads the body, and gives it to decode under a permit of the codec.
func (x *exchange) decodeBody(ctx context.Context, decode func(body []byte) error) error {
	body, err := x.readBody()
	if err != nil {
		return err
	}
	var permit *queue.Permit
	cost := int(x.textLength(int64(len(body))))
	if cost >= minCoded {
		permit, err = x.codec.Enter(ctx, cost)
		if err != nil {
			return err
		}
	}
	err = decode(body)
	permit.Done(cost * costOf(err))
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
	reader, err := x.decompress(http.MaxBytesReader(x.w, renewingReader{x.r.Body, t}, limit))
	var body []byte
	if err == nil {
		body, err = x.readAll(http.MaxBytesReader(x.w, reader, limit))
	}
	hurried := t.finish()
	switch stalled := errors.Is(err, os.ErrDeadlineExceeded); {
	case err == nil:
		_ = control.SetReadDeadline(time.Time{}) // if it passed, package http would take the client for gone
		return body, nil
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body, once decompressed, is past the limit of %d bytes", limit)
	case stalled && hurried:
		return nil, refuse(http.StatusServiceUnavailable, "the server is stopping, and the body has not arrived")
	case stalled:
		return nil, refuse(http.StatusRequestTimeout, "the body stalled, or did not arrive within the timeout of %v", x.config.Timeout)
	case errors.As(err, new(refusal)), errors.Is(err, budget.ErrFull), errors.Is(err, budget.ErrTooLarge):
		return nil, err
	}
	return nil, refuse(http.StatusBadRequest, "reading the body: %w", err)
}

func (x *exchange) decompress(body io.ReadCloser) (io.ReadCloser, error) {
	switch encoding := strings.ToLower(x.r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		return body, nil
	case "gzip":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	default:
		x.w.Header().Set("Accept-Encoding", "gzip, deflate")
		return nil, refuse(http.StatusUnsupportedMediaType, "the Content-Encoding is %.40q, want gzip, deflate or none", encoding)
	}
}

// readAll holds twice its buffer before it allocates that: the rest is for the decoded inputs, or the buffer that it outgrew.
// So a body of known length is refused before any of it is read, or not at all.
func (x *exchange) readAll(reader io.Reader) (body []byte, err error) {
	const leastGrown = 16 << 10
	for size := max(x.r.ContentLength, 0) + 1; ; size = min(max(2*size, leastGrown), x.config.MaxBodyBytes) + 1 {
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
// that reads only when it has sent everything would otherwise see a broken pipe, and no status.
func (s *Server) writeError(w http.ResponseWriter, r *http.Request, err error) {
	if errors.As(err, new(cutShort)) {
		if r.Context().Value(http.ServerContextKey) != nil {
			panic(http.ErrAbortHandler) // which breaks the connection, so that the client cannot take a part for the whole
		}
		return
	}
	status, large := statusOf(err), r.ContentLength < 0 || r.ContentLength >= maxSkipped
	if large {
		w.Header().Set("Connection", "close")
	}
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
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
