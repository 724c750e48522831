package otlp

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// tries is how often a batch is sent to a collector that is away or busy, at doubling intervals.
const tries, firstInterval = 4, 500 * time.Millisecond

type exporter struct {
	client     *http.Client
	url        string
	header     http.Header
	grpc, gzip bool
}

// ExportSpans implements [sdk.SpanExporter].
func (e *exporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	body, header := e.wrap(encode(spans))
	for try := 1; ; try++ {
		passing, err := e.post(ctx, body, header)
		if err == nil || !passing || try == tries {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(firstInterval << (try - 1)):
		}
	}
}

// Shutdown implements [sdk.SpanExporter].
func (e *exporter) Shutdown(context.Context) error {
	e.client.CloseIdleConnections()
	return nil
}

func (e *exporter) wrap(message []byte) (body []byte, header http.Header) {
	header = e.header.Clone()
	header.Set("Content-Type", "application/x-protobuf")
	encoding, flag := "Content-Encoding", byte(0)
	if e.grpc {
		header.Set("Content-Type", "application/grpc")
		header.Set("Te", "trailers")
		encoding = "Grpc-Encoding"
	}
	if e.gzip {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(message) // the buffer takes everything
		_ = w.Close()
		message, flag = packed.Bytes(), 1
		header.Set(encoding, "gzip")
	}
	if e.grpc {
		body = binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(message)))
	}
	return append(body, message...), header
}

// post also reports whether a failure may pass.
func (e *exporter) post(ctx context.Context, body []byte, header http.Header) (passing bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header = header
	response, err := e.client.Do(request)
	if err != nil {
		return true, err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return true, err
	}
	if status := response.StatusCode; status/100 != 2 {
		passing = status == http.StatusTooManyRequests || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
		return passing, fmt.Errorf("the collector answers %s", response.Status)
	}
	const succeeded, unavailable = "0", "14"
	if code := cmp.Or(response.Trailer.Get("Grpc-Status"), response.Header.Get("Grpc-Status")); e.grpc && code != succeeded {
		return code == unavailable, fmt.Errorf("the collector answers with the gRPC status %q", code)
	}
	return false, nil
}
