package serve

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/serve/internal/message"
	"github.com/tenon/tenon/serve/internal/rpc"
	"github.com/tenon/tenon/tensor"
)

func (f *fixture) expectReply(got reply, code rpc.Code, part string) {
	f.t.Helper()
	text := got.text
	if len(got.messages) == 1 && got.code == rpc.OK {
		text = outputY(got.messages[0])
	}
	if got.code != code || !strings.Contains(text, part) {
		f.t.Errorf("got %d %.300s\nwant %d with %s", got.code, text, code, part)
	}
}

func lookUp(i int64, more ...[]byte) []byte {
	return inference("m", givenX(tensor.Of([]int64{i}, 1, 1)), more...)
}

var scaleOneTwo = inference("m", givenX(tensor.Of([]float32{1, 2}, 1, 2)))

func TestGRPCCodesOfFaults(t *testing.T) {
	f := start(t, Config{MaxBodyBytes: 100_000}, Model{}.with(table()))
	c := f.dial()
	zeros := func(count int) []byte { return inference("m", givenX(tensor.New(tensor.Int64, 1, count))) }
	for _, test := range []struct {
		body   []byte
		header []string
		code   rpc.Code
		want   string
	}{
		{lookUp(2), nil, rpc.OK, "[20]"},
		{zeros(12_000), nil, rpc.OK, "[0 0 0"},
		{compressed(lookUp(2), "gzip"), []string{"Grpc-Encoding", "gzip"}, rpc.OK, "[20]"},
		{compressed(zeros(12_000), "deflate"), []string{"Grpc-Encoding", "deflate"}, rpc.OK, "[0 0 0"},
		{lookUp(2), []string{"Grpc-Encoding", "gzip", "Grpc-Timeout", "99999999H"}, rpc.OK, "[20]"},
		{inference("absent", givenX(tensor.New(tensor.Int64, 1, 12_000)), message.AppendBytes(nil, 1, "m")), nil, rpc.OK, "[0 0 0"},
		{zeros(13_000), nil, rpc.ResourceExhausted, "past the limit of 100000"},
		{compressed(zeros(13_000), "gzip"), []string{"Grpc-Encoding", "gzip"}, rpc.ResourceExhausted, "past the limit of 100000"},
		{compressed(lookUp(2), "gzip"), []string{"Grpc-Encoding", "zstd"}, rpc.Unimplemented, `the grpc-encoding is "zstd"`},
		{compressed(lookUp(2), "gzip"), nil, rpc.InvalidArgument, "no grpc-encoding"},
		{lookUp(2), []string{"Grpc-Timeout", "soon"}, rpc.InvalidArgument, `grpc-timeout is "soon"`},
		{nil, nil, rpc.InvalidArgument, "no message"},
		{lookUp(2)[:20], nil, rpc.InvalidArgument, "unexpected EOF"},
		{slices.Concat(lookUp(2), lookUp(2)), nil, rpc.InvalidArgument, "several messages"},
		{rpc.Frame([]byte("<html>")), nil, rpc.InvalidArgument, "not in the binary format"},
		{inference("é 100%", nil), nil, rpc.NotFound, `there is no model "é 100%"`},
		{scaleOneTwo, nil, rpc.InvalidArgument, "got float32[1 2], want int64[n m]"},
		{lookUp(4), nil, rpc.InvalidArgument, "(Gather)"},
	} {
		f.expectReply(c.call(t.Context(), inferMethod, test.body, test.header...), test.code, test.want)
	}
	f.expectReply(c.call(t.Context(), "/"+inferenceService+"/TraceSetting", rpc.Frame(nil)), rpc.Unimplemented, "there is no method")
	f.expect(f.send(t.Context(), "POST "+inferMethod, "", "Content-Type", rpc.ContentType), 415, "want HTTP/2")
	f.expectMetric("requests_total", `,code="200"`, 6)
	f.expectMetric("requests_total", `,code="413"`, 1)
	f.expect(f.get("/metrics"), 200, "\ntenon_request_bytes{} 0\n")
}

// sending is a call whose messages are written as the test goes.
type sending struct {
	*io.PipeWriter
	response func() *http.Response
}

func (c *rpcClient) begin(ctx context.Context, t *testing.T, method string, header ...string) sending {
	body, w := io.Pipe()
	t.Cleanup(func() { w.Close() })
	var response *http.Response
	var err error
	arrived := make(chan struct{})
	go func() {
		defer close(arrived)
		response, err = c.open(ctx, method, body, header...) //nolint:bodyclose // the test's end cancels it
	}()
	return sending{w, func() *http.Response {
		<-arrived
		must(t, err)
		return response
	}}
}

func (s sending) send(t *testing.T, data []byte) {
	t.Helper()
	_, err := s.Write(data)
	must(t, err)
}

func (s sending) next(t *testing.T) []byte {
	t.Helper()
	data, err := nextMessage(s.response().Body) //nolint:bodyclose // the test's end cancels it
	must(t, err)
	return data
}

func (s sending) end() reply { return rest(s.response()) } //nolint:bodyclose // rest closes it

func TestALargeMessageIsShedByItsStart(t *testing.T) {
	g := newGate()
	f := start(t, Config{MaxMemoryBytes: 10 << 20}, Model{MaxQueue: 1, Options: g.options()}.with(scaler(2)), Model{Name: "other"}.with(scaler(2)))
	c := f.dial()
	defer g.open()
	rows := func(model string, size int) []byte {
		return inference(model, givenX(tensor.New(tensor.Float32, size/8, 2)))
	}
	held := make(chan reply)
	go func() { held <- c.call(t.Context(), inferMethod, rows("m", 3<<20)) }()
	<-g.reached
	for want, body := range map[string][]byte{"is full": rows("m", 1<<16), "the memory for requests is in use": rows("other", 2<<20)} {
		call := c.begin(t.Context(), t, inferMethod)
		call.send(t, body[:2*peekBytes])
		f.expectReply(call.end(), rpc.Unavailable, want)
	}
	g.open()
	f.expectReply(<-held, rpc.OK, "[0 0")
	f.expectMetric("requests_total", `,code="503"`, 1)
}

func TestAClientsDeadlineStopsItsRequest(t *testing.T) {
	f := start(t, Config{}, patient.with(table()))
	f.expectReply(f.dial().call(t.Context(), inferMethod, lookUp(1), "Grpc-Timeout", "20m"), rpc.DeadlineExceeded, "")
	f.expectMetric("requests_total", `,code="499"`, 1)
}

func inSequence(id uint64, flags ...string) (fields []byte) {
	add := func(key string, value []byte) {
		fields = message.AppendBytes(fields, 4, message.AppendBytes(message.AppendBytes(nil, 1, key), 2, value))
	}
	add("sequence_id", message.AppendVarint(nil, 2, id))
	for _, flag := range flags {
		add("sequence_"+flag, message.AppendVarint(nil, 1, 1))
	}
	return fields
}

func TestAStreamsRequestsShareABatchAndFailAlone(t *testing.T) {
	f := start(t, Config{MaxBodyBytes: 1000}, patient.with(table()))
	c := f.dial()
	large := inference("m", givenX(tensor.New(tensor.Int64, 1, 1000)))
	body := slices.Concat(lookUp(3), lookUp(9), lookUp(1), lookUp(2), large, rpc.Frame([]byte("<html>")), inference("absent", nil))
	got := c.call(t.Context(), streamMethod, body)
	want := []string{"[30]", "(Gather)", "[10]", "[20]", "past the limit of 1000", "not in the binary format", "there is no model"}
	if !slices.EqualFunc(got.messages, want, func(m []byte, part string) bool { return strings.Contains(streamed(m), part) }) || got.code != rpc.OK {
		t.Errorf("got %d %q, want %q", got.code, got.messages, want)
	}
	got = c.call(t.Context(), streamMethod, body, "triton_grpc_error", "true")
	if len(got.messages) != 1 || got.code != rpc.InvalidArgument || !strings.Contains(got.text, "(Gather)") {
		t.Errorf("a strict stream gives %d responses, and %d %s", len(got.messages), got.code, got.text)
	}
}

// Were they all let in at once, most would be shed.
func TestAStreamKeepsTheOrderOfSequencesAndIsSlowedDown(t *testing.T) {
	m := summing
	m.Concurrency, m.MaxQueue = 4, 3
	f := start(t, Config{}, m.with(summer(1)))
	const steps = 200
	body := slices.Concat(lookUp(1, inSequence(1, "start")), lookUp(2, inSequence(2, "start")))
	for range steps - 1 {
		body = slices.Concat(body, lookUp(1, inSequence(1)), lookUp(2, inSequence(2)))
	}
	got := f.dial().call(t.Context(), streamMethod, body)
	if len(got.messages) != 2*steps {
		t.Fatalf("got %d responses, and %d %s", len(got.messages), got.code, got.text)
	}
	for i, m := range got.messages {
		if want := fmt.Sprint([]int{(i/2 + 1) * (i%2 + 1)}); streamed(m) != want {
			t.Fatalf("response %d is %s, want %s", i, streamed(m), want)
		}
	}
}

func TestAStreamOutlivesTheTimeout(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	f := start(t, Config{Timeout: timeout}, Model{}.with(table()))
	s := f.dial().begin(t.Context(), t, streamMethod)
	time.Sleep(2*timeout + timeout/2) // past both of the HTTP server's deadlines
	s.send(t, lookUp(1))
	if got := streamed(s.next(t)); got != "[10]" {
		t.Errorf("got %s", got)
	}
	s.send(t, lookUp(1)[:20])
	f.expectReply(s.end(), rpc.DeadlineExceeded, "the body stalled")
}

func TestStoppingAnswersCallsInHandAndEndsStreams(t *testing.T) {
	t.Parallel()
	g := newGate()
	f := start(t, Config{Timeout: time.Hour}, Model{Concurrency: 2, Options: g.options()}.with(scaler(2)), Model{Name: "wide"}.with(spreader()))
	defer g.open()
	address, stop := f.listen()
	c := dial(t, address)
	c.call(t.Context(), "/"+healthService+"/Check", rpc.Frame(nil)) // so that the rest come in order, on one connection
	watch, stream := c.begin(t.Context(), t, "/"+healthService+"/Watch"), c.begin(t.Context(), t, streamMethod)
	running, stalled, unread := c.begin(t.Context(), t, inferMethod), c.begin(t.Context(), t, inferMethod), c.begin(t.Context(), t, inferMethod)
	stalled.send(t, scaleOneTwo[:10])
	watch.send(t, rpc.Frame(nil))
	stream.send(t, scaleOneTwo)
	running.send(t, scaleOneTwo)
	unread.send(t, inference("wide", givenX(tensor.Vector[int64](1<<22))))
	must(t, running.Close())
	must(t, unread.Close())
	first := watch.next(t)
	<-g.reached
	<-g.reached
	unread.response() //nolint:bodyclose // it is read below
	stopped := make(chan error, 1)
	go func() { stopped <- stop() }()
	if second := watch.next(t); string(first) != "\x08\x01" || string(second) != "\x08\x02" {
		t.Errorf("the statuses are %q and %q, want SERVING and NOT_SERVING", first, second)
	}
	g.open()
	f.expectReply(running.end(), rpc.OK, "[2 4]")
	if got := streamed(stream.next(t)); got != "[2 4]" {
		t.Errorf("the stream's request gives %s", got)
	}
	for _, call := range []sending{watch, stream, stalled} {
		f.expectReply(call.end(), rpc.Unavailable, "the server is stopping")
	}
	must(t, <-stopped)
	if got := unread.end(); got.code == rpc.OK || got.messages != nil {
		t.Errorf("a response that was cut short gives %d messages, and the code %d", len(got.messages), got.code)
	}
}

func TestGRPCsHealthCheck(t *testing.T) {
	f := start(t, Config{}, Model{}.with(table()))
	c := f.dial()
	expect := func(method, service string, code rpc.Code, want string) {
		t.Helper()
		got := c.call(t.Context(), "/"+healthService+"/"+method, rpc.Frame(message.AppendBytes(nil, 1, service)))
		if got.code != code || string(slices.Concat(got.messages...)) != want {
			t.Errorf("%s of %q: got %d %q, want %d %q", method, service, got.code, got.messages, code, want)
		}
	}
	expect("Check", "", rpc.OK, "\x08\x01")
	expect("Check", inferenceService, rpc.OK, "\x08\x01")
	expect("Check", "m", rpc.NotFound, "")
	expect("Check", strings.Repeat("m", maxControlBytes), rpc.ResourceExhausted, "")
	expect("List", "", rpc.OK, "\x0a\x04\x12\x02\x08\x01\x0a\x24\x0a\x1e"+inferenceService+"\x12\x02\x08\x01")
	must(t, f.Close())
	expect("Check", "", rpc.OK, "\x08\x02")
	expect("Watch", "m", rpc.Unavailable, "\x08\x03")
}
