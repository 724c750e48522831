package serve

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/serve/internal/rpc"
	"github.com/tenon/tenon/text/texttest"
)

// traceparent is that of a caller's span 1, in the trace with this number.
func traceparent(n int) string { return fmt.Sprintf("00-%032d-%016d-01", n, 1) }

// spansOf writes a trace as its tree, with the spans in the order of their beginning.
func spansOf(recorder *tracetest.SpanRecorder, n int, parent trace.SpanID) string {
	var names []string
	for _, span := range recorder.Started() {
		if span.SpanContext().TraceID().String() != fmt.Sprintf("%032d", n) || span.Parent().SpanID() != parent || span.EndTime().IsZero() {
			continue
		}
		name := span.Name()
		if inner := spansOf(recorder, n, span.SpanContext().SpanID()); inner != "" {
			name += "(" + inner + ")"
		}
		names = append(names, name)
	}
	return strings.Join(slices.Compact(names), " ")
}

func TestSpansLieUnderTheCallersTrace(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))
	tracer := provider.Tracer("steps")
	steps := tenon.Observe(func(e tenon.Event) {
		_, span := tracer.Start(e.Context, e.Operator, trace.WithTimestamp(e.Start))
		span.End(trace.WithTimestamp(e.Start.Add(e.Duration)))
	})
	batched := patient
	batched.MaxBatch, batched.Options = 2, []tenon.Option{steps}
	f := start(t, Config{TracerProvider: provider}, batched.with(table()), Model{Name: "scale", Options: []tenon.Option{steps}}.with(scaler(2)),
		Model{Name: "sum", Options: summing.Options}.with(summer(1)), Model{Name: "e"}.from(texttest.Embedder()), Model{Name: "g"}.from(texttest.Generator()))
	expect := func(n int, want string) {
		t.Helper()
		if got := spansOf(recorder, n, trace.SpanID{7: 1}); got != want {
			t.Errorf("trace %d is %s, want %s", n, got, want)
		}
	}
	const infer = "POST /v2/models/{name}/infer"
	for n, c := range []struct{ line, body, want string }{
		{"POST /v2/models/scale/infer", oneTwo, infer + "(queue run(Mul))"},
		{"POST /v2/models/scale/infer", "<html>", infer},
		{"POST /v2/models/sum/infer", step("1", 1, "start"), infer + "(queue run)"},
		{"POST /v1/embeddings", inputs("cat"), "POST /v1/embeddings(queue run)"},
		{"POST /v1/embeddings", inputs(make([]string, 1000)...), "POST /v1/embeddings(queue run)"},
		{completeLine, `{"prompt": "w", "stream": true}`, completeLine + "(queue run)"},
	} {
		f.send(t.Context(), c.line, c.body, "Traceparent", traceparent(10+n))
		expect(10+n, c.want)
	}

	first := make(chan int)
	go func() { first <- f.post(index(1), "Traceparent", traceparent(1)).Code }()
	f.awaitJoined(1)
	f.expectReply(f.dial().call(t.Context(), inferMethod, lookUp(2), "Traceparent", traceparent(2)), rpc.OK, "[20]")
	<-first
	expect(1, infer+"(queue run(Gather))")
	expect(2, inferMethod[1:]+"(queue run)")

	before := len(recorder.Started())
	f.send(t.Context(), "POST /v2/models/scale/infer", oneTwo, "Traceparent", strings.TrimSuffix(traceparent(3), "1")+"0")
	if len(recorder.Started()) > before {
		t.Error("a trace that its caller does not sample has spans")
	}
}
