package serve

import (
	"context"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/tenon/tenon/serve/internal/rpc"
)

// traceRequest begins a request's span. Its parent is the span of a handler that wraps the server, or else the caller's.
func (x *exchange) traceRequest(ctx context.Context) (context.Context, trace.Span) {
	if x.tracer == nil {
		return ctx, noop.Span{}
	}
	kind := trace.SpanKindInternal
	if !trace.SpanContextFromContext(ctx).IsValid() {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(x.r.Header))
		kind = trace.SpanKindServer
	}
	name := x.r.Method + " " + x.r.Pattern
	if rpc.Is(x.r) {
		name = x.r.Pattern[1:]
	}
	return x.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithTimestamp(x.start),
		trace.WithAttributes(attribute.String("tenon.model.name", x.endpoint.Name), attribute.String("tenon.model.version", x.endpoint.Version)))
}

// endSpan marks a span as failed only for what is the server's fault, as OpenTelemetry asks.
func endSpan(span trace.Span, err error) {
	if status := statusOf(err); status >= http.StatusInternalServerError {
		span.SetStatus(codes.Error, http.StatusText(status)) // the error itself may quote an input
	}
	span.End()
}

func (x *exchange) endRequest(span trace.Span, err error) {
	if span.IsRecording() {
		span.SetAttributes(attribute.Int("tenon.status", statusOf(err)), attribute.String("tenon.request.id", x.id[:min(len(x.id), 256)]))
	}
	endSpan(span, err)
}

// stage is a request's time in the queue, or in its run.
type stage struct {
	endpoint *endpoint
	span     trace.Span
	start    time.Time
}

func (e *endpoint) beginStage(ctx context.Context, name string) (context.Context, stage) {
	s := stage{e, noop.Span{}, time.Now()}
	if tracer := e.server.tracer; tracer != nil {
		ctx, s.span = tracer.Start(ctx, name)
	}
	return ctx, s
}

type (
	waiting struct{ stage }
	running struct{ stage }
)

func (e *endpoint) beginWait(ctx context.Context) waiting {
	_, s := e.beginStage(ctx, "queue")
	return waiting{s}
}

// end takes an error if the request's turn never came.
func (w waiting) end(err error) {
	if e, took := w.endpoint, time.Since(w.start); err == nil {
		e.server.metrics.queueTime.Add(e.labels, took.Seconds())
		e.tally.Wait(took)
	}
	endSpan(w.span, err)
}

// beginRun is told how many requests share the run.
func (e *endpoint) beginRun(ctx context.Context, requests int) (context.Context, running) {
	ctx, s := e.beginStage(ctx, "run")
	if s.span.IsRecording() {
		s.span.SetAttributes(attribute.Int("tenon.batch.requests", requests))
	}
	return ctx, running{s}
}

func (r running) end(err error) {
	if err == nil {
		r.endpoint.tally.Compute(time.Since(r.start))
	}
	endSpan(r.span, err)
}
