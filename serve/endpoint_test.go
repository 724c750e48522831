package serve

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"

	"github.com/tenon/tenon"
)

// patient batches wait until they are full.
var patient = Model{MaxBatch: 4, BatchDelay: 50 * time.Second}

func (f *fixture) awaitJoined(n int) {
	f.t.Helper()
	e := f.endpoint()
	eventually(f.t, fmt.Sprint(n, " requests in batches"), func() bool {
		e.mutex.Lock()
		defer e.mutex.Unlock()
		joined := 0
		for _, g := range e.filling {
			joined += len(g.tickets)
		}
		return joined == n
	})
}

func index(i int) string { return request("INT64", "[1,1]", fmt.Sprintf("[%d]", i)) }

func TestABatchIsOneRun(t *testing.T) {
	f := start(t, Config{}, patient.with(classifier()))
	a, b := f.begin(t.Context(), oneTwo), f.begin(t.Context(), request("FP32", "[3,2]", "[4,3,5,6,8,7]"))
	f.expect(a(), 200, `"shape":[1],"data":[1]},{"name":"odds","datatype":"FP32","shape":[1,2],"data":[1,2]}`)
	f.expect(b(), 200, `"shape":[3],"data":[0,1,0]},{"name":"odds","datatype":"FP32","shape":[3,2],"data":[4,3,5,6,8,7]}`)
	f.expectMetric("run_duration_seconds_count", "", 1)
	f.expectMetric("batch_requests_sum", "", 2)
}

func TestABadRequestFailsAlone(t *testing.T) {
	f := start(t, Config{}, patient.with(table()))
	var responses []func() *httptest.ResponseRecorder
	for _, i := range []int{1, 7, 2, 3} {
		responses = append(responses, f.begin(t.Context(), index(i)))
	}
	f.expect(responses[0](), 200, `"data":[10]`)
	f.expect(responses[1](), 422, "(Gather)")
	f.expect(responses[2](), 200, `"data":[20]`)
	f.expect(responses[3](), 200, `"data":[30]`)
	f.expectMetric("batch_requests_count", "", 1)
}

func TestACancelledRequestLeavesItsMatesAlone(t *testing.T) {
	g, m := newGate(), patient
	m.Options = g.options()
	f := start(t, Config{}, m.with(table()))
	defer g.open()
	early, leaveEarly := context.WithCancel(t.Context())
	late, leaveLate := context.WithCancel(t.Context())
	first := f.begin(early, index(7)) // it opens the batch, and would fail it
	f.awaitJoined(1)
	second, third := f.begin(late, index(1)), f.begin(t.Context(), index(2))
	f.awaitJoined(3)
	leaveEarly()
	f.expect(first(), statusClientLeft, "canceled")
	fourth := f.begin(t.Context(), index(3))
	<-g.reached
	leaveLate()
	f.expect(second(), statusClientLeft, "canceled")
	g.open()
	f.expect(third(), 200, `"data":[20]`)
	f.expect(fourth(), 200, `"data":[30]`)
	f.expectMetric("run_duration_seconds_count", "", 1)
}

func TestWaitingRequestsJoinWithoutADelay(t *testing.T) {
	g := newGate()
	f := start(t, Config{}, Model{MaxBatch: 8, Concurrency: 1, Options: g.options()}.with(table()))
	defer g.open()
	first := f.begin(t.Context(), index(1))
	<-g.reached
	a, b, wide := f.begin(t.Context(), index(2)), f.begin(t.Context(), index(3)), f.begin(t.Context(), request("INT64", "[1,2]", "[3,1]"))
	f.awaitJoined(3)
	g.open()
	f.expect(first(), 200, `"data":[10]`)
	f.expect(a(), 200, `"data":[20]`)
	f.expect(b(), 200, `"data":[30]`)
	f.expect(wide(), 200, `"shape":[1,2],"data":[30,10]`)
	f.expectMetric("run_duration_seconds_count", "", 3)
}

// runningSum gives the sums of the rows of int64[n m] so far.
func runningSum() []byte {
	b := onnxtest.New(21)
	b.Output("y", b.Op("CumSum", nil, b.Input("x", tensor.Int64, "n", "m"), b.Constant(tensor.Scalar[int64](0))))
	return b.Bytes()
}

func TestAModelThatMixesRowsIsNotBatched(t *testing.T) {
	f := start(t, Config{}, patient.with(runningSum()))
	f.expect(f.post(index(3)), 200, `"data":[3]`)
	if log := f.log(); !strings.Contains(log, "each request will run alone") || !strings.Contains(log, "(CumSum) may mix rows") {
		t.Errorf("the log does not say why:\n%s", log)
	}
}

func TestABatchIsPartedIfItsModelIsReplacedByOneThatMixesRows(t *testing.T) {
	m, path := patient, t.TempDir()+"/m.onnx"
	m.Name, m.Path = "m", path
	put(t, path, table())
	f := start(t, Config{}, m)
	a, b := f.begin(t.Context(), index(1)), f.begin(t.Context(), index(2))
	f.awaitJoined(2)
	put(t, path, runningSum())
	if err := f.Reload(); err != nil {
		t.Fatal(err)
	}
	if err := f.Close(); err != nil { // which ends the batch's wait
		t.Fatal(err)
	}
	f.expect(a(), 200, `"data":[1]`)
	f.expect(b(), 200, `"data":[2]`)
}

func TestEachCallerGetsItsOwnAnswer(t *testing.T) {
	f := start(t, Config{}, Model{MaxBatch: 5, Concurrency: 1, BatchDelay: 100 * time.Microsecond}.with(echo(tensor.String)))
	var callers sync.WaitGroup
	for caller := range 16 {
		callers.Go(func() {
			for round := range 20 {
				rows, width := 1+(caller+round)%6, 1+round%2
				var texts []string
				for i := range rows * width {
					texts = append(texts, fmt.Sprintf(`"%d-%d-%d"`, caller, round, i))
				}
				shape, data := fmt.Sprintf("[%d,%d]", rows, width), "["+strings.Join(texts, ",")+"]"
				f.expect(f.post(request("BYTES", shape, data)), 200, `"shape":`+shape+`,"data":`+data)
			}
		})
	}
	callers.Wait()
}

func TestAFullQueueRefusesAndRecovers(t *testing.T) {
	g := newGate()
	f := start(t, Config{}, Model{Concurrency: 1, MaxQueue: 2, Options: g.options()}.with(scaler(2)), Model{Name: "other"}.with(scaler(3)))
	defer g.open()
	a, b := f.begin(t.Context(), oneTwo), f.begin(t.Context(), oneTwo)
	eventually(t, "a full queue", func() bool { return f.endpoint().inHand.Load() == 2 })
	w := f.post(oneTwo)
	f.expect(w, 503, "at its limit of 2 requests")
	if w.Header().Get("Retry-After") == "" {
		t.Error("the refusal has no Retry-After")
	}
	f.expect(f.send(t.Context(), "POST /v2/models/other/infer", oneTwo), 200, "[3,6]")
	g.open()
	f.expect(a(), 200, "[2,4]")
	f.expect(b(), 200, "[2,4]")
	f.expect(f.post(oneTwo), 200, "[2,4]")
}

func TestAnEndlessRunTimesOut(t *testing.T) {
	b := onnxtest.New(21)
	body := b.Body()
	body.Input("trip", tensor.Int64)
	body.Output("again", body.Op("Identity", nil, body.Input("going", tensor.Bool)))
	body.Output("next", body.Op("Neg", nil, body.Input("last", tensor.Float32, 1, 2)))
	b.Output("y", b.Op("Loop", onnxtest.Attrs{"body": body}, "", b.Constant(tensor.Scalar(true)), b.Input("x", tensor.Float32, 1, 2)))
	f := start(t, Config{Timeout: 20 * time.Millisecond}, Model{Concurrency: 1}.with(b.Bytes()))
	running, queued := f.begin(t.Context(), oneTwo), f.begin(t.Context(), oneTwo)
	f.expect(running(), 504, "within the timeout of 20ms")
	f.expect(queued(), 504, "within the timeout of 20ms")
}

func TestAnyPanicInARunIsTheServersFault(t *testing.T) {
	f := start(t, Config{}, Model{Options: []tenon.Option{tenon.Observe(func(tenon.Event) { panic("broken") })}}.with(scaler(2)))
	f.expect(f.post(oneTwo), 500, "panic: broken")
}
