// Package rpc is gRPC's framing over the HTTP/2 of package http.
//
// gRPC libraries read a whole message before a handler sees it, and make a whole response before they send it.
// The server must shed a request and count its memory before it is read, and sends its outputs where they lie.
package rpc

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// ContentType is that of requests and responses.
	ContentType = "application/grpc"
	// PrefixSize is the size of what comes before each message.
	PrefixSize = 5
	// MaxSize is the most bytes that a message of Protocol Buffers may have.
	MaxSize = math.MaxInt32
)

// Is reports whether a request is a call with messages of Protocol Buffers.
func Is(r *http.Request) bool {
	kind, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	return r.ProtoMajor >= 2 && (kind == ContentType || kind == ContentType+"+proto")
}

// Prefix describes the message that follows it.
type Prefix struct {
	Size       int64
	Compressed bool
}

// ReadPrefix returns [io.EOF] if there are no more messages.
func ReadPrefix(r io.Reader) (Prefix, error) {
	var data [PrefixSize]byte
	if _, err := io.ReadFull(r, data[:]); err != nil {
		return Prefix{}, err
	}
	if data[0] > 1 {
		return Prefix{}, fmt.Errorf("a message's flag of compression is %d, want 0 or 1", data[0])
	}
	return Prefix{int64(binary.BigEndian.Uint32(data[1:])), data[0] == 1}, nil
}

// AppendPrefix appends that of a message that is not compressed.
func AppendPrefix(data []byte, size int64) []byte {
	return binary.BigEndian.AppendUint32(append(data, 0), uint32(size))
}

// Frame returns a message with its prefix.
func Frame(message []byte) []byte {
	return append(AppendPrefix(make([]byte, 0, PrefixSize+len(message)), int64(len(message))), message...)
}

var units = map[byte]time.Duration{'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': 1}

// ParseTimeout reads the header Grpc-Timeout.
func ParseTimeout(text string) (time.Duration, error) {
	if last := len(text) - 1; last > 0 && units[text[last]] > 0 {
		unit := uint64(units[text[last]])
		if count, err := strconv.ParseUint(text[:last], 10, 63); err == nil {
			return time.Duration(min(count, math.MaxInt64/unit) * unit), nil
		}
	}
	return 0, fmt.Errorf("grpc-timeout is %.40q, want a number and one of the units H, M, S, m, u and n", text)
}

var (
	contentType = []string{ContentType}
	encodings   = []string{"identity,deflate,gzip"}
)

// Begin sets a response's header.
func Begin(header http.Header) {
	header["Content-Type"], header["Grpc-Accept-Encoding"] = contentType, encodings
	header["Content-Length"], header["Date"] = nil, nil // which package http would add; a length makes some clients miss the trailers
}

// End sets a call's status: in trailers if a message has been written, and else in the header, which is then all of the response.
func End(header http.Header, begun bool, code Code, text string) {
	status, message := "Grpc-Status", "Grpc-Message"
	if begun {
		status, message = http.TrailerPrefix+"Grpc-Status", http.TrailerPrefix+"Grpc-Message"
	}
	header[status] = []string{strconv.Itoa(int(code))}
	if text != "" {
		header[message] = []string{escape(text)}
	}
}

// escape also shortens a text, since clients refuse trailers of more than 8 KiB.
func escape(text string) string {
	const longest = 2 << 10
	var escaped []byte
	for _, c := range []byte(strings.ToValidUTF8(text[:min(len(text), longest)], "?")) {
		if c < ' ' || c > '~' || c == '%' {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return strings.TrimSpace(string(escaped))
}

// Code is a call's status.
type Code int

// The codes that the server gives.
const (
	OK                Code = 0
	Canceled          Code = 1
	InvalidArgument   Code = 3
	DeadlineExceeded  Code = 4
	NotFound          Code = 5
	PermissionDenied  Code = 7
	ResourceExhausted Code = 8
	Unimplemented     Code = 12
	Internal          Code = 13
	Unavailable       Code = 14
	Unauthenticated   Code = 16
)
