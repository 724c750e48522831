// Package otlp sends spans to an OpenTelemetry collector, as the standard OTEL_* variables say.
//
// OpenTelemetry's own exporters link all of gRPC, even that for HTTP, which would add 7 MB to the command.
package otlp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// FromEnvironment returns nil unless an endpoint or the exporter is set. Failures to send go to the log.
// The SDK reads the variables for the resource, the sampler and the batches.
func FromEnvironment(ctx context.Context, log *slog.Logger) (*sdk.TracerProvider, error) {
	switch name := strings.ToLower(variable("OTEL_TRACES_EXPORTER")); {
	case strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true"), name == "none", name == "" && setting("ENDPOINT") == "":
		return nil, nil
	case name != "" && name != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q, want otlp or none", name)
	}
	e, err := newExporter()
	if err != nil {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing failed", "error", err) }))
	about, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "tenon")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	return sdk.NewTracerProvider(sdk.WithBatcher(e), sdk.WithResource(about)), nil
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// setting returns the exporter's variable for traces, or else that for all signals.
func setting(name string) string {
	return cmp.Or(variable("OTEL_EXPORTER_OTLP_TRACES_"+name), variable("OTEL_EXPORTER_OTLP_"+name))
}

func misset(name, value, want string) error {
	return fmt.Errorf("OTEL_EXPORTER_OTLP_[TRACES_]%s is %q, want %s", name, value, want)
}

func newExporter() (e *exporter, err error) {
	protocol, compression, timeout := cmp.Or(setting("PROTOCOL"), "http/protobuf"), cmp.Or(setting("COMPRESSION"), "none"), cmp.Or(setting("TIMEOUT"), "10000")
	milliseconds, err := strconv.ParseUint(timeout, 10, 31)
	switch {
	case protocol != "http/protobuf" && protocol != "grpc":
		return nil, misset("PROTOCOL", protocol, "http/protobuf or grpc")
	case compression != "none" && compression != "gzip":
		return nil, misset("COMPRESSION", compression, "gzip or none")
	case err != nil:
		return nil, misset("TIMEOUT", timeout, "a number of milliseconds")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	e = &exporter{grpc: protocol == "grpc", gzip: compression == "gzip"}
	e.client = &http.Client{Transport: transport, Timeout: time.Duration(milliseconds) * time.Millisecond}
	if e.grpc {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	e.url, err = endpoint(e.grpc)
	if err != nil {
		return nil, err
	}
	e.header, err = headers()
	if err != nil {
		return nil, err
	}
	transport.TLSClientConfig, err = security()
	return e, err
}

func endpoint(grpc bool) (string, error) {
	given, fallback := setting("ENDPOINT"), "http://localhost:4318"
	if grpc {
		fallback = "http://localhost:4317"
	}
	if grpc && given != "" && !strings.Contains(given, "://") {
		scheme := "https://"
		if strings.EqualFold(setting("INSECURE"), "true") {
			scheme = "http://"
		}
		given = scheme + given
	}
	to, err := url.Parse(cmp.Or(given, fallback))
	switch {
	case err != nil || to.Host == "" || to.Scheme != "http" && to.Scheme != "https":
		return "", misset("ENDPOINT", given, "a URL such as "+fallback)
	case grpc:
		to.Path = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	case variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "":
		to = to.JoinPath("v1/traces")
	}
	return to.String(), nil
}

// headers does not show the variable in its error, since it often holds a key.
func headers() (http.Header, error) {
	header := http.Header{}
	for i, entry := range strings.Split(setting("HEADERS"), ",") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		name, escaped, paired := strings.Cut(entry, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		name = strings.TrimSpace(name)
		if !paired || err != nil || name == "" || strings.ContainsAny(name, " :") {
			return nil, fmt.Errorf("entry %d of OTEL_EXPORTER_OTLP_[TRACES_]HEADERS is malformed, want NAME=VALUE with any %% as %%25", i+1)
		}
		header.Set(name, value)
	}
	return header, nil
}

func security() (*tls.Config, error) {
	config := new(tls.Config)
	if name := setting("CERTIFICATE"); name != "" {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, fmt.Errorf("reading the collector's certificate: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, misset("CERTIFICATE", name, "a file of certificates in PEM")
		}
	}
	if chain, key := setting("CLIENT_CERTIFICATE"), setting("CLIENT_KEY"); chain != "" || key != "" {
		own, err := tls.LoadX509KeyPair(chain, key)
		if err != nil {
			return nil, fmt.Errorf("reading the client certificate for the collector: %w", err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}
