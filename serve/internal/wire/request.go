package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/tensor"
)

const (
	// maxOutline bounds a request's JSON apart from its data, since that takes many times its size once decoded.
	maxOutline = 1 << 20
	maxRank    = 64
	maxID      = 1 << 10
)

// Request is an inference request.
type Request struct {
	ID       string
	Inputs   map[string]*tensor.Tensor
	Outputs  []Wanted // empty for all
	Binary   bool     // how outputs are sent if none is named
	Sequence Sequence
}

// Sequence is a request's place in a sequence, by Triton's extension.
type Sequence struct {
	ID         any // a string, a uint64, or nil for a request that is in none
	Start, End bool
}

func (s Sequence) check() error {
	if s.ID == nil && (s.Start || s.End) {
		return errors.New(`sequence_start or sequence_end is set, and needs a sequence_id other than 0 or ""`)
	}
	return nil
}

// Reserve is told of the bytes that decoding is about to allocate, and may refuse them.
type Reserve func(bytes int64) error

// Wanted is an output that a request names.
type Wanted struct {
	Name   string
	Binary bool
}

type outline struct {
	ID         string
	Parameters struct {
		Binary   bool            `json:"binary_data_output"`
		Sequence json.RawMessage `json:"sequence_id"`
		Start    bool            `json:"sequence_start"`
		End      bool            `json:"sequence_end"`
	}
	Inputs, Outputs []entry
}

func (o *outline) sequence() (Sequence, error) {
	s := Sequence{Start: o.Parameters.Start, End: o.Parameters.End}
	id := o.Parameters.Sequence
	text, isText := parseText(id)
	number, notNumber := strconv.ParseUint(string(whole(id)), 10, 64)
	switch {
	case id != nil && string(id) != "null" && notNumber != nil && !isText, len(text) > maxID:
		return s, fmt.Errorf("sequence_id is %.40s, want a whole number from 0 to 2^64-1, or a string of up to %d bytes", id, maxID)
	case text != "":
		s.ID = text
	case number != 0:
		s.ID = number
	}
	return s, s.check()
}

type entry struct {
	Name, Datatype string
	Shape          []int
	Data           json.RawMessage
	Parameters     struct {
		Size   *int  `json:"binary_data_size"`
		Binary *bool `json:"binary_data"`
		// To ignore these would be to answer another question.
		Classification int `json:"classification"`
		SharedMemory   any `json:"shared_memory_region"`
	}
}

// RawLength is the [LengthHeader] of a body that has no JSON.
const RawLength = "0"

// ReadRawRequest decodes a body that is the data of a model's only input, in
// whose shape -1 is a dim that varies. All outputs are then wanted as binary.
func ReadRawRequest(body []byte, name, datatype string, shape []int, reserve Reserve) (*Request, error) {
	if err := reserve(int64(len(body))); err != nil {
		return nil, err
	}
	t, err := readRaw(body, datatype, slices.Clone(shape))
	if err != nil {
		return nil, fmt.Errorf("input %q, with no JSON: %w", name, err)
	}
	return &Request{Inputs: map[string]*tensor.Tensor{name: t}, Binary: true}, nil
}

// ReadRequest decodes a body, given the value of its [LengthHeader] or "".
func ReadRequest(body []byte, length string, reserve Reserve) (*Request, error) {
	var binary []byte
	if length != "" {
		n, err := strconv.Atoi(length)
		if err != nil || n < 0 || n > len(body) {
			return nil, fmt.Errorf("%s is %.40q, want a number up to the body's %d bytes", LengthHeader, length, len(body))
		}
		body, binary = body[:n], body[n:]
	}
	text, arrays, err := liftData(body)
	if err != nil {
		return nil, err
	}
	var o outline
	if err := json.Unmarshal(text, &o); err != nil {
		if mismatch := new(json.UnmarshalTypeError); errors.As(err, &mismatch) {
			err = fmt.Errorf("%q cannot be %.40s", strings.ToLower(mismatch.Field), mismatch.Value)
		}
		return nil, fmt.Errorf("the body is not an inference request in JSON: %w", err)
	}
	if o.Inputs == nil {
		return nil, errors.New(`the request has no "inputs"`)
	}
	r := &Request{ID: o.ID, Inputs: map[string]*tensor.Tensor{}, Binary: o.Parameters.Binary}
	r.Sequence, err = o.sequence()
	if err != nil {
		return nil, err
	}
	for _, e := range o.Inputs {
		if r.Inputs[e.Name] != nil {
			return nil, fmt.Errorf("input %.200q is given twice", e.Name)
		}
		r.Inputs[e.Name], err = e.read(arrays, &binary, reserve)
		if err != nil {
			return nil, fmt.Errorf("input %.200q: %w", e.Name, err)
		}
	}
	if len(binary) > 0 {
		return nil, fmt.Errorf("the body has %d bytes more than the inputs' binary_data_size", len(binary))
	}
	for _, e := range o.Outputs {
		if err := e.checkExtensions(); err != nil {
			return nil, fmt.Errorf("output %.200q: %w", e.Name, err)
		}
		wanted := Wanted{e.Name, r.Binary}
		if e.Parameters.Binary != nil {
			wanted.Binary = *e.Parameters.Binary
		}
		r.Outputs = append(r.Outputs, wanted)
	}
	return r, r.checkOutputs()
}

func (r *Request) checkOutputs() error {
	seen := map[string]bool{}
	for _, wanted := range r.Outputs {
		if seen[wanted.Name] {
			return fmt.Errorf("output %.200q is asked for twice", wanted.Name)
		}
		seen[wanted.Name] = true
	}
	return nil
}

var errExtension = errors.New("the classification and shared memory extensions are not supported")

func (e entry) checkExtensions() error {
	if e.Parameters.Classification != 0 || e.Parameters.SharedMemory != nil {
		return errExtension
	}
	return nil
}

// read takes the tensor from one of the arrays, or from the start of binary.
func (e entry) read(arrays map[string][]byte, binary *[]byte, reserve Reserve) (*tensor.Tensor, error) {
	if err := e.checkExtensions(); err != nil {
		return nil, err
	}
	dtype, err := parseDatatype(e.Datatype)
	if err != nil {
		return nil, err
	}
	if e.Shape == nil || len(e.Shape) > maxRank {
		return nil, fmt.Errorf(`it needs a "shape" of up to %d dims`, maxRank)
	}
	count, err := tensor.Count(e.Shape)
	if err != nil {
		return nil, err
	}
	size := e.Parameters.Size
	switch array, lifted := arrays[string(e.Data)]; {
	case size == nil && lifted:
		delete(arrays, string(e.Data))
		return readJSON(array, dtype, e.Shape, count, reserve)
	case size == nil || e.Data != nil && string(e.Data) != "null":
		return nil, errors.New(`it needs either an array of "data" or the parameter binary_data_size`)
	case *size < 0 || *size > len(*binary):
		return nil, fmt.Errorf("binary_data_size is %d, but %d bytes are left after the JSON, whose length is in %s", *size, len(*binary), LengthHeader)
	}
	data := (*binary)[:*size]
	*binary = (*binary)[*size:]
	return reserveAndRead(data, dtype, e.Shape, count, reserve)
}

// liftData returns JSON in which each array under the key "data" is replaced by a mark, and the arrays by mark.
// They are nearly all of a request, and encoding/json is slow on them and refuses the NaN that Python writes.
func liftData(body []byte) (text []byte, arrays map[string][]byte, err error) {
	arrays = map[string][]byte{}
	for len(body) > 0 {
		n := bytes.IndexByte(body, '"')
		if n < 0 {
			n = len(body)
		}
		token := body[n : n+stringLength(body[n:])]
		n += len(token)
		if len(text)+n > maxOutline {
			return nil, nil, fmt.Errorf(`the JSON apart from the inputs' "data" is past the limit of %d bytes`, maxOutline)
		}
		text, body = append(text, body[:n]...), body[n:]
		if string(token) != `"data"` {
			continue
		}
		value, isKey := bytes.CutPrefix(skipSpace(body), []byte(":"))
		value = skipSpace(value)
		if isKey && bytes.HasPrefix(value, []byte("[")) {
			n, mark := arrayLength(value), fmt.Sprintf(`{"lifted":%d}`, len(arrays))
			text, arrays[mark], body = append(append(text, ':'), mark...), value[:n], value[n:]
		}
	}
	return text, arrays, nil
}

// stringLength returns the length of the string that starts text, or that of text if it has no end.
func stringLength(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

// arrayLength is stringLength for an array.
func arrayLength(text []byte) int {
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i += stringLength(text[i:]) - 1
		case '[':
			depth++
		case ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

func skipSpace(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\n' || text[0] == '\t' || text[0] == '\r') {
		text = text[1:]
	}
	return text
}
