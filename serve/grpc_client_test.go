package serve

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"testing"

	"github.com/tenon/tenon/serve/internal/message"
	"github.com/tenon/tenon/serve/internal/rpc"
	"github.com/tenon/tenon/serve/internal/wire"
	"github.com/tenon/tenon/tensor"
)

const (
	inferMethod  = "/" + inferenceService + "/ModelInfer"
	streamMethod = "/" + inferenceService + "/ModelStreamInfer"
)

// rpcClient makes calls on one connection. TestWithTritonsClient has a client that shares no code with the server.
type rpcClient struct {
	transport *http.Transport
	url       string
}

func dial(tb testing.TB, address string) *rpcClient {
	c := &rpcClient{&http.Transport{Protocols: new(http.Protocols), DisableCompression: true}, "http://" + address}
	c.transport.Protocols.SetUnencryptedHTTP2(true)
	tb.Cleanup(c.transport.CloseIdleConnections)
	return c
}

// dial serves until the test ends.
func (f *fixture) dial() *rpcClient {
	address, stop := f.listen()
	f.t.Cleanup(func() { must(f.t, stop()) })
	return dial(f.t, address)
}

// reply is how a call has ended.
type reply struct {
	messages [][]byte
	code     rpc.Code // -1 if no status came
	text     string
}

// open takes pairs of header names and values.
func (c *rpcClient) open(ctx context.Context, method string, body io.Reader, header ...string) (*http.Response, error) {
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, c.url+method, body)
	r.Header["Content-Type"] = []string{rpc.ContentType}
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	return c.transport.RoundTrip(r)
}

func nextMessage(body io.Reader) ([]byte, error) {
	prefix, err := rpc.ReadPrefix(body)
	if err != nil {
		return nil, err
	}
	data := make([]byte, prefix.Size)
	_, err = io.ReadFull(body, data)
	return data, err
}

// rest reads what is left of a response.
func rest(response *http.Response) (r reply) {
	defer response.Body.Close()
	for {
		data, err := nextMessage(response.Body)
		if err != nil {
			r.code, r.text = statusIn(response)
			return r
		}
		r.messages = append(r.messages, data)
	}
}

func statusIn(response *http.Response) (rpc.Code, string) {
	field := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	code, _ := strconv.Atoi(cmp.Or(field("Grpc-Status"), "-1"))
	text, _ := url.PathUnescape(field("Grpc-Message"))
	return rpc.Code(code), text
}

// call sends messages that have their prefixes.
func (c *rpcClient) call(ctx context.Context, method string, body []byte, header ...string) reply {
	response, err := c.open(ctx, method, bytes.NewReader(body), header...)
	if err != nil {
		return reply{code: -1, text: err.Error()}
	}
	return rest(response)
}

// inference returns a ModelInferRequest with its prefix. More is other fields of it.
func inference(model string, inputs []wire.Output, more ...[]byte) []byte {
	var response, data []byte
	_, pieces := wire.Response{Model: model, Outputs: inputs}.Proto(false)
	for piece := range pieces {
		response = append(response, piece...)
	}
	data = append(protoRequestOf(response), bytes.Join(more, nil)...)
	return rpc.Frame(data)
}

// typedInference is [inference] for model m, whose input x has this InferTensorContents.
func typedInference(datatype string, shape []int, contents []byte) []byte {
	input := message.Marshal(wire.TensorMetadata{Name: "x", Datatype: datatype, Shape: shape})
	return rpc.Frame(message.AppendBytes(message.AppendBytes(nil, 1, "m"), 5, message.AppendBytes(input, 5, contents)))
}

func compressed(framed []byte, encoding string) []byte {
	framed = rpc.Frame([]byte(packed(string(framed[rpc.PrefixSize:]), encoding)))
	framed[0] = 1
	return framed
}

func givenX(x *tensor.Tensor) []wire.Output {
	return []wire.Output{{Wanted: wire.Wanted{Name: "x", Binary: true}, Tensor: x}}
}

// protoRequestOf makes a request of a response, which has the same form but for the number of one field.
func protoRequestOf(response []byte) (data []byte) {
	_ = message.Walk(response, func(f message.Field) error {
		if f.Number == 6 {
			f.Number = 7
		}
		data = message.AppendBytes(data, f.Number, f.Data)
		return nil
	})
	return data
}

// outputY returns the output y of a ModelInferResponse, or else why not.
func outputY(response []byte) string {
	parsed, err := wire.ParseProto(protoRequestOf(response))
	if err != nil {
		return err.Error()
	}
	decoded, err := parsed.Decode(func(int64) error { return nil })
	if err != nil || decoded.Inputs["y"] == nil {
		return fmt.Sprint("no y: ", err)
	}
	return fmt.Sprint(decoded.Inputs["y"].Floats())
}

// streamed returns the output y of a ModelStreamInferResponse, or its error.
func streamed(response []byte) (text string) {
	_ = message.Walk(response, func(f message.Field) error {
		if f.Is(1) {
			text = string(f.Data)
		} else if text == "" {
			text = outputY(f.Data)
		}
		return nil
	})
	return text
}
