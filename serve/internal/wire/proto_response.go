package wire

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon/tenon/serve/internal/message"
)

// The fields of ModelStreamInferResponse.
const errorField, responseField = 1, 2

// finalParameter is the entry triton_final_response: true, by which clients of a stream know that a request has no more responses.
const finalParameter = "\x0a\x15triton_final_response\x12\x02\x08\x01"

// Proto returns the size of a ModelInferResponse, or of a ModelStreamInferResponse that holds it, and its pieces.
// The outputs are raw, as Triton's always are.
func (r Response) Proto(streamed bool) (size int64, body iter.Seq[[]byte]) {
	head := r.protoHead(streamed)
	size = int64(len(head))
	for _, o := range r.Outputs {
		raw := binarySize(o.Tensor)
		size += int64(protowire.SizeTag(rawOutputsField)+protowire.SizeVarint(uint64(raw))) + raw
	}
	if streamed {
		wrapper := message.AppendLength(nil, responseField, size)
		size += int64(len(wrapper))
		head = append(wrapper, head...)
	}
	return size, inPieces(func(p *pieces) {
		p.send(head)
		for _, o := range r.Outputs {
			p.data = message.AppendLength(p.data, rawOutputsField, binarySize(o.Tensor))
			p.addRaw(o.Tensor)
		}
	})
}

// protoHead returns all of a ModelInferResponse but its data.
func (r Response) protoHead(streamed bool) []byte {
	head := message.AppendBytes(make([]byte, 0, 128), modelField, r.Model)
	head = message.AppendBytes(head, versionField, r.Version)
	head = message.AppendBytes(head, idField, r.ID)
	if streamed {
		head = message.AppendBytes(head, parametersField, finalParameter)
	}
	described := make([]byte, 0, 64)
	for _, o := range r.Outputs {
		described = message.AppendBytes(described[:0], nameField, o.Name)
		described = message.AppendBytes(described, datatypeField, datatypes[o.Tensor.DType()])
		for _, d := range o.Tensor.Dims() {
			described = message.AppendVarint(described, shapeField, uint64(d))
		}
		head = message.AppendBytes(head, outputsField, described)
	}
	return head
}

// ProtoError returns a ModelStreamInferResponse that says why the request with this id has failed.
func ProtoError(id, text string) []byte {
	response := message.AppendBytes(message.AppendBytes(nil, idField, id), parametersField, finalParameter)
	return message.AppendBytes(message.AppendBytes(nil, errorField, text), responseField, response)
}
