package otlp

import (
	"compress/gzip"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
)

// setOnly takes NAME=VALUE with the names' common start left out.
func setOnly(t *testing.T, settings string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for entry := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, "OTEL_") {
			name = "OTEL_EXPORTER_OTLP_" + name
		}
		t.Setenv(name, value)
	}
}

// No span is made, so nothing is sent to these addresses.
func TestSettings(t *testing.T) {
	for settings, want := range map[string]string{
		"":                    "off",
		"OTEL_SERVICE_NAME=a": "off",
		"ENDPOINT=http://localhost:1 OTEL_SDK_DISABLED=TRUE":                 "off",
		"ENDPOINT=http://localhost:1 OTEL_TRACES_EXPORTER=none":              "off",
		"OTEL_TRACES_EXPORTER=otlp":                                          "http://localhost:4318/v1/traces",
		"ENDPOINT=https://localhost:1/a/":                                    "https://localhost:1/a/v1/traces",
		"ENDPOINT=http://localhost:1 TRACES_ENDPOINT=http://localhost:2/own": "http://localhost:2/own",
		"ENDPOINT=localhost:1 PROTOCOL=grpc":                                 "https://localhost:1/opentelemetry.",
		"ENDPOINT=localhost:1 PROTOCOL=grpc INSECURE=true":                   "http://localhost:1/opentelemetry.",
		"ENDPOINT=localhost:1":                                               "want a URL",
		"OTEL_TRACES_EXPORTER=zipkin":                                        "want otlp or none",
		"OTEL_TRACES_EXPORTER=otlp PROTOCOL=http/json":                       "want http/protobuf or grpc",
		"OTEL_TRACES_EXPORTER=otlp TIMEOUT=5s":                               "want a number of milliseconds",
		"OTEL_TRACES_EXPORTER=otlp HEADERS=a=b,s3cret":                       "entry 2",
	} {
		setOnly(t, settings)
		provider, err := FromEnvironment(t.Context(), slog.New(slog.DiscardHandler))
		got := "off"
		if err != nil {
			got = err.Error()
		} else if provider != nil {
			e, _ := newExporter()
			got = e.url
			_ = provider.Shutdown(t.Context())
		}
		if !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
			t.Errorf("%s: got %s, want %s", settings, got, want)
		}
	}
}

var spans = tracetest.SpanStubs{{
	Name: "run", SpanKind: trace.SpanKindServer, StartTime: time.Unix(0, 1), EndTime: time.Unix(0, 2),
	SpanContext:          trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID([]byte("0123456789abcdef")), SpanID: trace.SpanID([]byte("the span"))}),
	Parent:               trace.NewSpanContext(trace.SpanContextConfig{SpanID: trace.SpanID([]byte("a parent"))}),
	Attributes:           []attribute.KeyValue{attribute.Int("n", 3)},
	Status:               sdk.Status{Code: codes.Error, Description: "\xff"},
	Resource:             resource.NewSchemaless(attribute.String("k", "v")),
	InstrumentationScope: instrumentation.Scope{Name: "s"},
}}.Snapshots()

const encoded = "\x0a\x66" + "\x0a\x0a\x0a\x08\x0a\x01k\x12\x03\x0a\x01v" + "\x12\x58\x0a\x03\x0a\x01s" + "\x12\x51" +
	"\x0a\x100123456789abcdef\x12\x08the span\x1a\x00\x22\x08a parent\x2a\x03run\x30\x02" +
	"\x39\x01\x00\x00\x00\x00\x00\x00\x00\x41\x02\x00\x00\x00\x00\x00\x00\x00" + "\x4a\x07\x0a\x01n\x12\x02\x18\x03" + "\x7a\x05\x12\x01?\x18\x02"

func TestSpansReachACollectorThatIsBusyAtFirst(t *testing.T) {
	for settings, want := range map[string]string{
		"HEADERS=Api-Key=a%20b,,c=d":     "HTTP/1.1 application/x-protobuf a b " + encoded,
		"PROTOCOL=grpc COMPRESSION=gzip": "HTTP/2.0 application/grpc  " + encoded,
	} {
		received := make(chan string, tries)
		collector := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var body io.Reader = r.Body
			if r.Header.Get("Grpc-Encoding") == "gzip" {
				_, _ = io.CopyN(io.Discard, body, 5)
				body, _ = gzip.NewReader(body)
			}
			data, _ := io.ReadAll(body)
			received <- fmt.Sprint(r.Proto, " ", r.Header.Get("Content-Type"), " ", r.Header.Get("Api-Key"), " ", string(data))
			switch {
			case len(received) > 1:
				w.Header().Set("Grpc-Status", "0")
			case r.ProtoMajor == 2:
				w.Header().Set("Grpc-Status", "14")
			default:
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}))
		collector.Config.Protocols = new(http.Protocols)
		collector.Config.Protocols.SetHTTP1(true)
		collector.Config.Protocols.SetUnencryptedHTTP2(true)
		collector.Start()
		defer collector.Close()
		setOnly(t, settings+" ENDPOINT="+collector.URL)
		e, err := newExporter()
		if err == nil {
			err = e.ExportSpans(t.Context(), spans)
		}
		if err != nil || len(received) != 2 {
			t.Fatalf("%s: %d requests were sent, and then: %v", settings, len(received), err)
		}
		if got := <-received; got != want {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}
