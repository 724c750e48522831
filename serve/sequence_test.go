package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// summer adds k*x to a total, for int64[1 1] from 0 to 3, and fails for others.
func summer(k int64) []byte {
	b := onnxtest.New(21)
	step := b.Op("Gather", nil, b.Constant(tensor.Vector(0, k, 2*k, 3*k)), b.Input("x", tensor.Int64, 1, 1))
	sum := b.Op("Add", nil, b.Input("total", tensor.Int64, 1, 1), step)
	b.Output("next", sum)
	b.Output("y", b.Op("Identity", nil, sum))
	return b.Bytes()
}

var summing = Model{Options: []tenon.Option{tenon.Feedback(map[string]string{"next": "total"})}}

// step is a request in a sequence, with any of the flags "start" and "end".
func step(id string, x int, flags ...string) string {
	parameters := `"sequence_id":` + id
	for _, flag := range flags {
		parameters += `,"sequence_` + flag + `":true`
	}
	return `{"parameters":{` + parameters + "}," + index(x)[1:]
}

func TestEachSequenceHasItsOwnState(t *testing.T) {
	m := summing
	m.MaxSequences = 2
	f := start(t, Config{}, m.with(summer(1)))
	for _, c := range []struct {
		body   string
		status int
		want   string
	}{
		{step("7", 1), 400, "its first request needs sequence_start"},
		{step("7", 1, "start"), 200, `"data":[1]`},
		{step(`"7"`, 3, "start"), 200, `"data":[3]`},
		{step("8", 1, "start"), 503, "at its limit of 2 live sequences"},
		{step("7", 2), 200, `"data":[3]`},
		{step("7", 9, "end"), 422, "(Gather)"},
		{step("7", 2, "end"), 200, `"data":[5]`},
		{step("7", 1), 400, "is not live"},
		{step("18446744073709551615", 2, "start", "end"), 200, `"data":[2]`},
		{step("0", 2), 200, `"data":[2]`},
		{step(`"7"`, 3), 200, `"data":[6]`},
		{step(`"7"`, 1, "start"), 200, `"data":[1]`},
		{step(`"7"`, 9, "start"), 422, "(Gather)"},
		{step(`"7"`, 1), 400, "is not live"},
	} {
		f.expect(f.post(c.body), c.status, c.want)
	}
	f.expectMetric("sequences", "", 0)
	f.expect(f.get("/v2/models/m"), 200, `"inputs":[{"name":"x","datatype":"INT64","shape":[1,1]}]`)
}

func TestAModelWithoutStateNeedsNoSequence(t *testing.T) {
	f := start(t, Config{}, Model{}.with(table()), Model{Name: "unfed"}.with(summer(1)))
	f.expect(f.post(step("7", 2)), 200, `"data":[20]`)
	f.expect(f.send(t.Context(), "POST /v2/models/unfed/infer", step("7", 2, "start")), 400, "the model keeps no state for a sequence")
}

func TestRequestsOfASequenceRunOneAtATime(t *testing.T) {
	f := start(t, Config{}, summing.with(summer(1)))
	f.post(step("1", 0, "start"))
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() { f.expect(f.post(step("1", 1)), 200, "") })
	}
	callers.Wait()
	f.expect(f.post(step("1", 0)), 200, `"data":[50]`)
}

func TestAnIdleSequenceEnds(t *testing.T) {
	m := summing
	m.SequenceIdle = time.Millisecond
	f := start(t, Config{}, m.with(summer(1)))
	f.expect(f.post(step("1", 1, "start")), 200, `"data":[1]`)
	eventually(t, "its end", func() bool { return !f.sequences.has(sequenceKey{"m", "", uint64(1)}) })
	f.expect(f.post(step("1", 1)), 400, "was idle too long")
}

type brokenWriter struct{ *httptest.ResponseRecorder }

func (brokenWriter) Write([]byte) (int, error) { return 0, errors.New("broken pipe") }

func TestAStepWhoseAnswerIsLostCannotBeRepeated(t *testing.T) {
	f := start(t, Config{}, summing.with(summer(1)))
	f.post(step("1", 1, "start"))
	f.ServeHTTP(brokenWriter{httptest.NewRecorder()}, httptest.NewRequest("POST", "/v2/models/m/infer", strings.NewReader(step("1", 1))))
	f.expect(f.post(step("1", 1)), 400, "is not live")
}

func TestASequenceFinishesOnTheModelThatItBeganOn(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "m/1/model.onnx", summer(1))
	m := summing
	m.Path = "m"
	f := start(t, Config{}, m)
	const named = "POST /v2/models/m/versions/1/infer"
	f.post(step("1", 1, "start"))
	first := f.endpoint().newest.Load().model
	put(t, "m/1/model.onnx", summer(10))
	must(t, f.Reload())
	f.send(t.Context(), named, step("2", 1, "start"))
	second := f.endpoint().newest.Load().model
	put(t, "m/2/model.onnx", summer(100))
	must(t, f.Reload())

	f.expect(f.post(step("3", 1, "start")), 200, `"data":[100]`)
	f.expect(f.send(t.Context(), named, step("4", 1, "start")), 404, `has no version \"1\"`)
	f.expect(f.post(step("1", 1, "end")), 200, `"model_version":"1","outputs":[{"name":"y","datatype":"INT64","shape":[1,1],"data":[2]`)
	f.expect(f.send(t.Context(), named, step("2", 1, "end")), 200, `"data":[20]`)
	f.retiring.Wait()
	for _, old := range []*tenon.Model{first, second} {
		if _, err := old.Run(context.Background(), nil); !errors.Is(err, tenon.ErrClosed) {
			t.Errorf("an old model gave %v, want it closed", err)
		}
	}
}

func TestAConfigGivesStateAndControls(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("next", b.Op("Add", nil, b.Input("total", tensor.Int64, "n", "m"), b.Input("x", tensor.Int64, "n", "m")))
	var controls []string
	for i, dtype := range []tensor.DType{tensor.Int32, tensor.Float32, tensor.Bool, tensor.Uint32} {
		controls = append(controls, b.Op("Cast", onnxtest.Attrs{"to": 7}, b.Input(fmt.Sprint("c", i), dtype, "n", 1)))
	}
	b.Output("controls", b.Op("Concat", onnxtest.Attrs{"axis": 1}, controls...))
	files := tree("", `max_batch_size: 4
		output [{ name: "next" data_type: TYPE_INT64 dims: -1 }, { name: "controls" data_type: TYPE_INT64 dims: 4 }]
		sequence_batching {
			max_sequence_idle_microseconds: 3600000000  direct {}
			control_input [
				{ name: "c0" control [{ kind: CONTROL_SEQUENCE_START int32_false_true: [5, 6] }] },
				{ name: "c1" control [{ kind: CONTROL_SEQUENCE_END fp32_false_true: [0, 1] }] },
				{ name: "c2" control [{ kind: CONTROL_SEQUENCE_READY bool_false_true: [false, true] }] },
				{ name: "c3" control [{ kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_UINT32 }] }]
			state { input_name: "total" output_name: "next" data_type: TYPE_INT64 dims: -1
				initial_state { name: "hundred" data_type: TYPE_INT64 dims: 1 data_file: "hundred" } }
		}`)
	files["all/m/1/model.onnx"] = &fstest.MapFile{Data: b.Bytes()}
	files["all/m/initial_state/hundred"] = &fstest.MapFile{Data: tensor.Vector[int64](100).Bytes()}
	f := start(t, Config{}, Model{Path: "all", FS: files, SequenceIdle: time.Nanosecond})
	const id, between = "4294967305", `},{"name":"next","datatype":"INT64","shape":[1,1],"data":`
	f.expect(f.post(step(id, 1, "start")), 200, "[6,0,1,9]"+between+"[101]")
	f.expect(f.post(step(id, 2)), 200, "[5,0,1,9]"+between+"[103]")
	f.expect(f.post(step(id, 3, "end")), 200, "[5,1,1,9]"+between+"[106]")
	f.expect(f.post(index(1)), 400, "needs the parameter sequence_id")
	f.expect(f.post(step(`"a"`, 1, "start")), 400, "sequence_id is a string, but the model takes it as uint32")
}
