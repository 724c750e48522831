package serve

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"

	"github.com/tenon/tenon/serve/internal/rpc"
	"github.com/tenon/tenon/serve/internal/wire"
)

const (
	// peekBytes is the start of a large message in which its model's name is looked for.
	peekBytes = 1 << 10
	// typedBytesPerText is about how many bytes of typed contents take as long to decode as one of JSON.
	typedBytesPerText = 4
)

// rpcExchange is an inference in one message of a call.
type rpcExchange struct {
	*exchange
	call    *call
	request *wire.ProtoRequest
	size    int64 // of the message in memory

	streamed bool
	after    <-chan struct{} // closed when the stream's earlier requests have been answered
}

// growStack makes the stack of a new goroutine large at once. Doubling it again and again, deep in a run, costs more than a small model does.
//
//go:noinline
func growStack() {
	var room [12 << 10]byte
	runtime.KeepAlive(&room)
}

func (c *call) infer() error {
	growStack()
	x, err := c.begin(c.w, c.r)
	if err != nil {
		return err
	}
	defer x.end()
	m := &rpcExchange{exchange: x, call: c}
	if err := m.read(m.readOnly); err != nil {
		return err
	}
	return m.infer()
}

// read gives take the call's body, which must keep moving until that returns.
func (m *rpcExchange) read(take func(body io.Reader) error) error {
	t := m.newTransfer(m.r, m.call.reading.set)
	err := take(renewingReader{m.r.Body, t})
	hurried := t.finish()
	m.call.reading.clear()
	return m.bodyError(err, hurried)
}

// readOnly reads the one message of a unary call.
func (m *rpcExchange) readOnly(body io.Reader) error {
	prefix, err := rpc.ReadPrefix(body)
	if errors.Is(err, io.EOF) {
		return errNoMessage
	}
	if err != nil {
		return err
	}
	if err := m.readMessage(&messageReader{body, prefix.Size}, prefix); err != nil {
		return err
	}
	_, err = rpc.ReadPrefix(body)
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil:
		return refuse(http.StatusBadRequest, "the call has several messages, want one")
	}
	return err
}

// readMessage sets the request, if only to what it could read of it.
func (m *rpcExchange) readMessage(body io.Reader, prefix rpc.Prefix) (err error) {
	m.request = new(wire.ProtoRequest)
	size, limit := prefix.Size, m.config.MaxBodyBytes
	if !prefix.Compressed && size > min(minCoded, limit) {
		start := make([]byte, min(size, peekBytes))
		if _, err := io.ReadFull(body, start); err != nil {
			return err
		}
		if err := m.screen(start, size); err != nil {
			return err
		}
		body = io.MultiReader(bytes.NewReader(start), body)
	}
	if prefix.Compressed {
		body, err = m.call.open(http.MaxBytesReader(nil, io.NopCloser(body), limit), prefix)
		if err != nil {
			return err
		}
		body, size = http.MaxBytesReader(nil, io.NopCloser(body), limit), -1
	}
	data, err := m.readAll(body, size)
	if err != nil {
		return err
	}
	m.size = int64(cap(data))
	m.request, err = wire.ParseProto(data)
	return err
}

// screen refuses a large message by its start, so that a refusal costs little. Encoders put the names first.
func (m *rpcExchange) screen(start []byte, size int64) (err error) {
	m.request, _ = wire.ParseProto(start) // it ends in the middle of a field
	if limit := m.config.MaxBodyBytes; size > limit {
		err = refuse(http.StatusRequestEntityTooLarge, "the message has %d bytes, past the limit of %d", size, limit)
	} else {
		err = m.hold.Raise(requestBytes + 2*(size+1))
	}
	m.endpoint, _ = m.find(m.model()) // a model that is not there is reported once the message is whole
	if m.endpoint == nil {
		return err
	}
	defer m.endpoint.users.Done()
	if err == nil && !m.streamed { // which waits for room
		err = m.checkRoom(m.endpoint.inHand.Load() + 1)
	}
	if err == nil {
		return nil
	}
	m.id = m.request.ID
	return m.admit(func(context.Context) error { return err })
}

func (m *rpcExchange) model() modelID { return modelID{m.request.Model, m.request.Version} }

func (m *rpcExchange) infer() error {
	m.id, m.text = m.request.ID, m.request.TypedBytes/typedBytesPerText
	return m.inferTensors(m.model(), m)
}

func (m *rpcExchange) receive(ctx context.Context) (request *wire.Request, err error) {
	err = m.decode(ctx, m.text, func() (err error) {
		request, err = m.request.Decode(m.reserveBeside(m.size))
		return err
	})
	return request, err
}

func (m *rpcExchange) reply(response wire.Response) error {
	size, pieces := response.Proto(m.streamed)
	if size > rpc.MaxSize {
		return refuse(http.StatusUnprocessableEntity, "the response has %d bytes, past gRPC's limit of %d", size, rpc.MaxSize)
	}
	if m.streamed {
		<-m.after
	}
	if err := m.r.Context().Err(); err != nil {
		return err
	}
	if err := m.call.send(size, pieces, m.streamed); err != nil {
		return cutShort{err}
	}
	return nil
}
