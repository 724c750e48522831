package serve

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/serve/internal/queue"
	"github.com/tenon/tenon/serve/internal/wire"
)

const (
	minCompressed   = 1 << 10 // the smallest response that is worth compressing
	compressorBytes = 2 << 20 // the memory that compressing takes
	// maxCost is the most of one response that counts toward the wait of others, who get permits between its pieces.
	maxCost = 16 * wire.PieceSize
)

// cutShort is the error of a response whose status has already gone.
type cutShort struct{ error }

func (c cutShort) Unwrap() error { return c.error }

// sender streams a response, and stops when its client leaves or its time is up.
type sender struct {
	*exchange
	ctx      context.Context
	transfer *transfer
	header   http.Header // it goes with the first bytes, so that an error can still take their place
	packer   io.WriteCloser
	packed   bytes.Buffer
	begun    bool
}

func (x *exchange) send(response wire.Body) error {
	ctx, cancel := context.WithTimeout(x.r.Context(), x.config.Timeout)
	defer cancel()
	s := &sender{exchange: x, ctx: ctx, header: http.Header{"Content-Type": {"application/json"}}}
	s.transfer = x.newTransfer(x.r, http.NewResponseController(x.w).SetWriteDeadline)
	defer s.transfer.finish()
	err := s.stream(response)
	if err != nil && s.begun {
		return cutShort{err}
	}
	return err
}

func (s *sender) stream(response wire.Body) (err error) {
	textSize, binarySize, hasBinary := response.TextSize, response.BinarySize, response.Binary != nil
	text, textWork, binaryWork := response.JSON, textSize, int64(0)
	isShort := textSize <= wire.PieceSize
	if isShort || hasBinary { // the length of the JSON must come before binary data, so long JSON is then made twice
		var short []byte
		textSize = 0
		err = s.pump(text, textWork, func(piece []byte) error {
			textSize += int64(len(piece))
			if isShort {
				short = append(short, piece...)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if isShort {
			text, textWork = slices.Values([][]byte{short}), 0
		}
	}
	if hasBinary {
		s.header.Set("Content-Type", "application/octet-stream")
		s.header.Set(wire.LengthHeader, strconv.FormatInt(textSize, 10))
	}
	encoding := preferredEncoding(s.r.Header.Get("Accept-Encoding"))
	if encoding != "" && textSize+binarySize >= minCompressed && s.hold.Add(compressorBytes) == nil {
		s.header.Set("Content-Encoding", encoding)
		s.packer, textWork, binaryWork = newPacker(&s.packed, encoding), textSize, binarySize
	} else if isShort || hasBinary {
		s.header.Set("Content-Length", strconv.FormatInt(textSize+binarySize, 10))
	}
	s.endpoint.encodes.Store(textSize+binaryWork >= minCoded)
	err = s.pump(text, textWork, s.write)
	if err == nil && hasBinary {
		err = s.pump(response.Binary, binaryWork, s.write)
	}
	if err != nil || s.packer == nil {
		return err
	}
	s.packed.Reset()
	_ = s.packer.Close() // the buffer takes everything
	return s.write(s.packed.Bytes())
}

// pump makes and compresses each piece under a permit of the codec, and hands it to emit between permits.
// Work is about the bytes that cost time to make.
func (s *sender) pump(pieces iter.Seq[[]byte], work int64, emit func([]byte) error) error {
	permit, err := s.permitFor(work)
	if err != nil {
		return err
	}
	for piece := range pieces {
		size := len(piece)
		if s.packer != nil {
			s.packed.Reset()
			_, _ = s.packer.Write(piece) // the buffer takes everything
			piece = s.packed.Bytes()
		}
		permit.Done(size)
		if err := s.ctx.Err(); err != nil {
			return err
		}
		if err := emit(piece); err != nil {
			return err
		}
		work -= int64(size)
		permit, err = s.permitFor(work)
		if err != nil {
			return err
		}
	}
	permit.Done(0)
	return nil
}

func (s *sender) permitFor(work int64) (*queue.Permit, error) {
	if work < minCoded {
		return nil, nil
	}
	return s.codec.Resume(s.ctx, int(min(work, maxCost)))
}

func (s *sender) write(piece []byte) error {
	if !s.begun {
		maps.Copy(s.w.Header(), s.header)
		s.begun = true
	}
	s.transfer.renew()
	_, err := s.w.Write(piece)
	return writeFault(err)
}

// writeFault gives its status to an error in writing a response.
func writeFault(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refuse(http.StatusGatewayTimeout, "the client did not take the response in time")
	case err != nil:
		return refusal{statusClientLeft, err}
	}
	return nil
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

// newPacker cannot fail, since the level is valid.
func newPacker(to io.Writer, encoding string) (w io.WriteCloser) {
	if encoding == "gzip" {
		w, _ = gzip.NewWriterLevel(to, gzip.BestSpeed)
	} else {
		w, _ = zlib.NewWriterLevel(to, zlib.BestSpeed)
	}
	return w
}
