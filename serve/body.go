package serve

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tenon/tenon/serve/internal/wire"
)

const (
	minCompressed = 1 << 10   // the smallest response that is worth compressing
	maxSkipped    = 256 << 10 // the largest unread body that package http discards by itself
	maxDiscarding = 5 * time.Second
)

func (s *Server) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	limit := s.config.MaxBodyBytes
	if r.ContentLength > limit {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body has %d bytes, past the limit of %d", r.ContentLength, limit)
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(s.config.Timeout)) // not every writer has deadlines
	reader := http.MaxBytesReader(w, r.Body, limit)
	var err error
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip":
		reader, err = gzip.NewReader(reader)
	case "deflate":
		reader, err = zlib.NewReader(reader)
	default:
		w.Header().Set("Accept-Encoding", "gzip, deflate")
		return nil, refuse(http.StatusUnsupportedMediaType, "the Content-Encoding is %.40q, want gzip, deflate or none", encoding)
	}
	var body []byte
	if err == nil {
		body, err = io.ReadAll(http.MaxBytesReader(w, reader, limit))
	}
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body, once decompressed, is past the limit of %d bytes", limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refuse(http.StatusRequestTimeout, "the body did not arrive within the timeout of %v", s.config.Timeout)
	case err != nil:
		return nil, refuse(http.StatusBadRequest, "reading the body: %w", err)
	}
	return body, nil
}

// writeBody sends JSON, and the binary tensors that follow it.
func (s *Server) writeBody(w http.ResponseWriter, r *http.Request, parts [][]byte) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	if len(parts) > 1 {
		header.Set("Content-Type", "application/octet-stream")
		header.Set(wire.LengthHeader, strconv.Itoa(len(parts[0])))
	}
	if encoding := preferredEncoding(r.Header.Get("Accept-Encoding")); encoding != "" && sizeOf(parts) >= minCompressed {
		header.Set("Content-Encoding", encoding)
		parts = [][]byte{compress(parts, encoding)}
	}
	header.Set("Content-Length", strconv.Itoa(sizeOf(parts)))
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(s.config.Timeout))
	writeParts(w, parts)
}

// writeError answers at once, and then discards what is left of a large body. A client
// that reads only when it has sent everything would otherwise see a broken pipe, and no status.
func (s *Server) writeError(w http.ResponseWriter, r *http.Request, err error) {
	large := r.ContentLength < 0 || r.ContentLength >= maxSkipped
	if large {
		w.Header().Set("Connection", "close")
	}
	_ = writeJSON(w, statusOf(err), object{"error": err.Error()}) // a string can always be encoded
	control := http.NewResponseController(w)
	if large && control.Flush() == nil && control.SetReadDeadline(time.Now().Add(min(maxDiscarding, s.config.Timeout))) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

// preferredEncoding returns the first coding that the client accepts and the server has, or "".
func preferredEncoding(accepted string) string {
	for entry := range strings.SplitSeq(strings.ToLower(accepted), ",") {
		coding, weight, weighted := strings.Cut(strings.ReplaceAll(entry, " ", ""), ";q=")
		if (coding == "gzip" || coding == "deflate") && (!weighted || strings.Trim(weight, "0.") != "") {
			return coding
		}
	}
	return ""
}

// compress cannot fail: the level is valid, and the buffer takes everything.
func compress(parts [][]byte, encoding string) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser
	if encoding == "gzip" {
		w, _ = gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	} else {
		w, _ = zlib.NewWriterLevel(&packed, zlib.BestSpeed)
	}
	writeParts(w, parts)
	_ = w.Close()
	return packed.Bytes()
}

func writeParts(w io.Writer, parts [][]byte) {
	for _, part := range parts {
		if _, err := w.Write(part); err != nil {
			return // the client has gone
		}
	}
}

func sizeOf(parts [][]byte) (size int) {
	for _, part := range parts {
		size += len(part)
	}
	return size
}
