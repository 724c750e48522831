package openai

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/tenon/tenon/serve/internal/wire"
)

// Result is what a model makes of one text: a vector or a score, which are finite.
type Result struct {
	Vector    []float32
	Score     float32
	Tokens    int
	Truncated bool
}

// Response is a list that is made as it is sent.
type Response struct {
	model, field string
	tokens       int
	count        int
	item         func(i int) any
	size         int64
}

const itemBytes = 96 // apart from a vector or a document

func newResponse(model, field string, results []Result) Response {
	r := Response{model: model, field: field, count: len(results), size: int64(len(model) + itemBytes*(len(results)+1))}
	for _, result := range results {
		r.tokens += result.Tokens
	}
	return r
}

type embedding struct {
	Object    string `json:"object"`
	Index     int    `json:"index"`
	Embedding any    `json:"embedding"`
	Truncated bool   `json:"truncated,omitempty"`
}

// Embeddings returns the answer to a request for /v1/embeddings.
func Embeddings(model string, request *Request, results []Result) Response {
	const floatBytes, base64Bytes = 13, 6
	r := newResponse(model, "data", results)
	asBase64 := request.EncodingFormat == "base64"
	elements := int64(len(results) * len(results[0].Vector))
	if asBase64 {
		r.size += base64Bytes * elements
	} else {
		r.size += floatBytes * elements
	}
	r.item = func(i int) any {
		e := embedding{"embedding", i, results[i].Vector, results[i].Truncated}
		if asBase64 { // which is how package json writes bytes
			e.Embedding, _ = binary.Append(nil, binary.LittleEndian, results[i].Vector) // floats have a fixed size
		}
		return e
	}
	return r
}

type relevance struct {
	Index     int               `json:"index"`
	Score     float32           `json:"relevance_score"`
	Document  map[string]string `json:"document,omitempty"`
	Truncated bool              `json:"truncated,omitempty"`
}

// Ranking returns the answer to a request for /v1/rerank, with the best first.
func Ranking(model string, request *Request, results []Result) Response {
	r := newResponse(model, "results", results)
	ranked := make([]relevance, len(results))
	for i, result := range results {
		ranked[i] = relevance{Index: i, Score: result.Score, Truncated: result.Truncated}
		if request.ReturnDocuments {
			ranked[i].Document = map[string]string{"text": request.Documents[i]}
			r.size += int64(len(request.Documents[i]))
		}
	}
	slices.SortStableFunc(ranked, func(a, b relevance) int { return cmp.Compare(b.Score, a.Score) })
	if request.TopN != nil {
		r.count = min(r.count, *request.TopN)
	}
	r.item = func(i int) any { return ranked[i] }
	return r
}

// Sizes returns about how many bytes the JSON has. No binary data follows it.
func (r Response) Sizes() (text, binary int64, hasBinary bool) { return r.size, 0, false }

// JSON yields the body in pieces, each of which is valid until the next.
func (r Response) JSON(yield func([]byte) bool) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	write := func(before string, value any) {
		text.WriteString(before)
		_ = encoder.Encode(value)     // it has only texts and finite numbers
		text.Truncate(text.Len() - 1) // the encoder ends a line
	}
	write(`{"object":"list","model":`, r.model)
	write(`,"usage":`, map[string]int{"prompt_tokens": r.tokens, "total_tokens": r.tokens})
	write(",", r.field)
	separator := ":["
	for i := range r.count {
		if text.Len() >= wire.PieceSize {
			if !yield(text.Bytes()) {
				return
			}
			text.Reset()
		}
		write(separator, r.item(i))
		separator = ","
	}
	text.WriteString("]}")
	yield(text.Bytes())
}

// Binary yields nothing.
func (Response) Binary(func([]byte) bool) {}

// Error returns the value of "error" in the body of a response that has this status.
func Error(status int, message string) map[string]any {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return map[string]any{"message": message, "type": kind, "param": nil, "code": nil}
}
