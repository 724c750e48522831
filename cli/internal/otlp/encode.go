package otlp

import (
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/protobuf/encoding/protowire"
)

// message is one of OTLP's, in the binary format of Protocol Buffers.
type message []byte

func (m message) bytes(field protowire.Number, contents []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), contents)
}

// text mends bad UTF-8, for which a collector would refuse the whole batch.
func (m message) text(field protowire.Number, text string) message {
	return m.bytes(field, []byte(strings.ToValidUTF8(text, "?")))
}

func (m message) integer(field protowire.Number, x int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(x))
}

func (m message) time(field protowire.Number, t time.Time) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), uint64(t.UnixNano()))
}

// attributes adds a KeyValue for each. The server's are all texts and integers.
func (m message) attributes(field protowire.Number, list []attribute.KeyValue) message {
	const key, value, stringValue, intValue = 1, 2, 1, 3
	for _, a := range list {
		held := message{}.text(stringValue, a.Value.AsString())
		if a.Value.Type() == attribute.INT64 {
			held = message{}.integer(intValue, a.Value.AsInt64())
		}
		m = m.bytes(field, message{}.text(key, string(a.Key)).bytes(value, held))
	}
	return m
}

// encode returns an ExportTraceServiceRequest, for spans that have one resource and one scope, as the server's do.
func encode(spans []sdk.ReadOnlySpan) message {
	const resourceSpans, resource, resourceAttributes, scopeSpans, scope, scopeName, span = 1, 1, 1, 2, 1, 1, 2
	if len(spans) == 0 {
		return nil
	}
	scoped := message{}.bytes(scope, message{}.text(scopeName, spans[0].InstrumentationScope().Name))
	for _, s := range spans {
		scoped = scoped.bytes(span, encodeSpan(s))
	}
	about := message{}.attributes(resourceAttributes, spans[0].Resource().Attributes())
	return message{}.bytes(resourceSpans, message{}.bytes(resource, about).bytes(scopeSpans, scoped))
}

func encodeSpan(s sdk.ReadOnlySpan) message {
	const traceID, spanID, traceState, parentID, name, kind, start, end, attributes, status = 1, 2, 3, 4, 5, 6, 7, 8, 9, 15
	const statusMessage, statusCode, failed = 2, 3, 2
	trace, span, parent := s.SpanContext().TraceID(), s.SpanContext().SpanID(), s.Parent().SpanID()
	m := message{}.bytes(traceID, trace[:]).bytes(spanID, span[:]).text(traceState, s.SpanContext().TraceState().String())
	if parent.IsValid() {
		m = m.bytes(parentID, parent[:])
	}
	m = m.text(name, s.Name()).integer(kind, int64(s.SpanKind())).time(start, s.StartTime()).time(end, s.EndTime())
	m = m.attributes(attributes, s.Attributes())
	if s.Status().Code == codes.Error {
		m = m.bytes(status, message{}.text(statusMessage, s.Status().Description).integer(statusCode, failed))
	}
	return m
}
