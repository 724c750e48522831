package serve

import (
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/serve/internal/wire"
	"github.com/tenon/tenon/tensor"
)

func TestRoutes(t *testing.T) {
	f := start(t, Config{}, Model{Version: "10"}.with(scaler(10)), Model{Version: "9"}.with(scaler(9)), Model{Name: "a pet"}.with(classifier()))
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"GET /v2", 200, `"extensions":["binary_tensor_data","model_configuration","model_repository","sequence","sequence(string_id)","statistics"]}`},
		{"GET /v2/", 200, `"name":"tenon"`},
		{"GET /v2/health/live", 200, `{"live":true}`},
		{"HEAD /v2/health/ready", 200, `"ready":true`},
		{"GET /v2/models/m/ready", 200, `{"name":"m","ready":true}`},
		{"GET /v2/models/m/versions/9/ready", 200, `{"name":"m","ready":true}`},
		{"GET /v2/models/m/versions/9", 200, `{"name":"m","versions":["9","10"],"platform":"onnx_onnxv1",` +
			`"inputs":[{"name":"x","datatype":"FP32","shape":[-1,2]}],"outputs":[{"name":"y","datatype":"FP32","shape":[-1,2]}]}`},
		{"GET /v2/models/a%20pet", 200, `{"name":"odds","datatype":"FP32","shape":[-1,-1]},{"name":"odds.keys","datatype":"BYTES","shape":[-1]}`},
		{"POST /v2/models/m/infer", 200, `{"model_name":"m","model_version":"10","outputs":[{"name":"y","datatype":"FP32","shape":[1,2],"data":[10,20]}]}`},
		{"POST /v2/models/m/versions/9/infer", 200, `"data":[9,18]`},
		{"POST /v2/models/m/versions/8/infer", 404, `{"error":"model \"m\" has no version \"8\", want one of [\"9\" \"10\"]"}`},
		{"GET /v2/models/n/ready", 404, `{"error":"there is no model \"n\", want one of [\"a pet\" \"m\"]"}`},
		{"GET /v2/models/m/infer", 405, `{"error":"the method is GET, want POST"}`},
		{"GET /v3/models", 404, `{"error":"there is no route \"/v3/models\""}`},
	} {
		f.expect(f.send(t.Context(), c.line, oneTwo), c.status, c.want)
	}
}

func TestIDsAndNamedOutputs(t *testing.T) {
	f := start(t, Config{}, Model{}.with(classifier()))
	asking := func(fields string) string {
		return "{" + fields + "," + request("FP32", "[2,2]", "[[0.25,0.75],[1,0]]")[1:]
	}
	f.expect(f.post(asking(`"id":"a\"b"`)), 200, `"id":"a\"b","outputs":[{"name":"label","datatype":"INT64","shape":[2],"data":[1,0]},`+
		`{"name":"odds","datatype":"FP32","shape":[2,2],"data":[0.25,0.75,1,0]},{"name":"odds.keys","datatype":"BYTES","shape":[2],"data":["cat","dog"]}]}`)
	f.expect(f.post(asking(`"outputs":[{"name":"odds.keys"},{"name":"label"}]`)), 200,
		`"outputs":[{"name":"odds.keys","datatype":"BYTES","shape":[2],"data":["cat","dog"]},{"name":"label","datatype":"INT64","shape":[2],"data":[1,0]}]}`)
	f.expect(f.post(asking(`"outputs":[{"name":"label.keys"}]`)), 400, `want one of [\"label\" \"odds\" \"odds.keys\"]`)

	w := f.post(asking(`"parameters":{"binary_data_output":true},"outputs":[{"name":"odds.keys"},{"name":"label","parameters":{"binary_data":false}}]`))
	length, _ := strconv.Atoi(w.Header().Get(wire.LengthHeader))
	f.expect(w, 200, `"shape":[2],"parameters":{"binary_data_size":14}},{"name":"label","datatype":"INT64","shape":[2],"data":[1,0]}]}`)
	if got, want := w.Body.String()[length:], "\x03\x00\x00\x00cat\x03\x00\x00\x00dog"; got != want {
		t.Errorf("the binary data is %q, want %q", got, want)
	}
}

func TestContainers(t *testing.T) {
	input := func(name, datatype, shape, data string) string {
		return fmt.Sprintf(`{"name":%q,"datatype":%q,"shape":%s,"data":%s}`, name, datatype, shape, data)
	}
	b := onnxtest.New(21)
	b.Output("y", b.Op("SplitToSequence", nil, b.Input("x", tensor.Float32, "n"), b.Constant(tensor.Scalar[int64](2))))
	f := start(t, Config{}, Model{}.with(b.Bytes()))
	f.expect(f.post(request("FP32", "[4]", "[1,2,3,4]")), 200, input("y", "FP32", "[2,2]", "[1,2,3,4]"))
	f.expect(f.post(request("FP32", "[0]", "[]")), 200, input("y", "FP32", "[0]", "[]"))
	f.expect(f.post(request("FP32", "[3]", "[1,2,3]")), 422, "item 1 of the sequence is float32[1]")
}

func packed(body, encoding string) string {
	var text strings.Builder
	w := newPacker(&text, encoding)
	_, _ = io.WriteString(w, body)
	_ = w.Close()
	return text.String()
}

func TestStatusOfFaults(t *testing.T) {
	f := start(t, Config{MaxBodyBytes: 1000}, Model{}.with(table()))
	good := request("INT64", "[1,1]", "[2]")
	padded := good + strings.Repeat(" ", 1000-len(good))
	for _, c := range []struct {
		body, encoding string
		status         int
		want           string
	}{
		{padded, "", 200, `"data":[20]`},
		{packed(padded, "gzip"), "gzip", 200, `"data":[20]`},
		{packed(padded, "deflate"), "deflate", 200, `"data":[20]`},
		{padded + " ", "", 413, "the body has 1001 bytes, past the limit of 1000"},
		{packed(padded+" ", "gzip"), "gzip", 413, "past the limit of 1000"},
		{packed(padded+" ", "deflate"), "deflate", 413, "past the limit of 1000"},
		{packed(good, "gzip")[:30], "gzip", 400, "unexpected EOF"},
		{good, "gzip", 400, "invalid header"},
		{good, "br", 415, "want gzip, deflate or none"},
		{"<html>", "", 400, "not an inference request"},
		{`{"inputs":[]}`, "", 400, `input \"x\": got nothing`},
		{request("INT32", "[1,1]", "[2]"), "", 400, "got int32[1 1], want int64[n m]"},
		{request("INT64", "[1,1]", "[4]"), "", 422, "(Gather)"},
	} {
		f.expect(f.post(c.body, "Content-Encoding", c.encoding), c.status, c.want)
	}
	f.expectMetric("requests_total", `,code="413"`, 3)
	f.expectMetric("request_duration_seconds_count", "", 3)
	f.expectMetric("requests_in_flight", "", 0)
}

func TestResponsesAreCompressedAsAccepted(t *testing.T) {
	f := start(t, Config{}, Model{}.with(echo(tensor.Int8)))
	data := "[" + strings.Repeat("1,", 999) + "1]"
	for accepted, want := range map[string]string{"": "", "br": "", "GZIP": "gzip", "br, deflate;q=0.5": "deflate", "gzip; q=0.0": ""} {
		w := f.post(request("INT8", "[1,1000]", data), "Accept-Encoding", accepted)
		var body io.Reader = w.Body
		var err error
		switch want {
		case "gzip":
			body, err = gzip.NewReader(body)
		case "deflate":
			body, err = zlib.NewReader(body)
		}
		if got := w.Header().Get("Content-Encoding"); err != nil || got != want {
			t.Fatalf("%q: the encoding is %q (%v), want %q", accepted, got, err, want)
		}
		if text, err := io.ReadAll(body); err != nil || w.Code != http.StatusOK || !strings.Contains(string(text), data) {
			t.Errorf("%q: got %d %.80s, %v", accepted, w.Code, text, err)
		}
	}
}

func TestNewRefuses(t *testing.T) {
	good := scaler(1)
	for want, models := range map[string][]Model{
		`version "1" is given twice`:                       {Model{}.with(good), Model{Version: "1"}.with(good)},
		`the name or version is "a/b"`:                     {Model{Name: "a/b"}.with(good)},
		"want none below 0":                                {Model{MaxQueue: -1}.with(good)},
		"want less than the timeout of 1m0s":               {Model{BatchDelay: 1e12}.with(good)},
		`model "m": model.onnx:`:                           {Model{}.with(good[:len(good)/2])},
		"is complex64[n m], which the protocol cannot car": {Model{}.with(echo(tensor.Complex64))},
	} {
		if _, err := New(Config{Logger: quiet}, models...); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestABodyMayBeTheOnlyInputsData(t *testing.T) {
	text, two := onnxtest.New(21), onnxtest.New(21)
	text.Output("y", text.Op("Identity", nil, text.Input("x", tensor.String, 1)))
	two.Output("y", two.Op("Add", nil, two.Input("a", tensor.Float32, 1), two.Input("b", tensor.Float32, 1)))
	floats := func(x ...float32) string { return string(tensor.Vector(x...).Bytes()) }
	for _, c := range []struct {
		model      []byte
		body, want string
		status     int
	}{
		{scaler(2), floats(1, 2, 3, 4), `"shape":[2,2],"parameters":{"binary_data_size":16}}]}` + floats(2, 4, 6, 8), 200},
		{text.Bytes(), "cat", `"shape":[1],"parameters":{"binary_data_size":7}}]}` + "\x03\x00\x00\x00cat", 200},
		{scaler(2), floats(1, 2, 3), "the body has 3 elements, want those of shape [-1 2]", 400},
		{scaler(2), floats(1, 2) + "x", "is 9, want 4 bytes for each", 400},
		{echo(tensor.Float32), floats(1), "its shape is [-1 -1], want at most one dim that varies", 400},
		{two.Bytes(), floats(1), "the model has 2 inputs, want 1", 400},
	} {
		f := start(t, Config{}, Model{}.with(c.model))
		f.expect(f.post(c.body, wire.LengthHeader, "0"), c.status, c.want)
	}
}
