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

type embedding struct {
	Object    string `json:"object"`
	Index     int    `json:"index"`
	Embedding any    `json:"embedding"`
	Truncated bool   `json:"truncated,omitempty"`
}

// Embeddings returns the answer to a request for /v1/embeddings.
func Embeddings(model string, request *Request, results []Result) wire.Body {
	const floatBytes, base64Bytes = 13, 6
	asBase64, elementBytes := request.EncodingFormat == "base64", floatBytes
	if asBase64 {
		elementBytes = base64Bytes
	}
	body := list(model, "data", results, len(results), func(i int) any {
		e := embedding{"embedding", i, results[i].Vector, results[i].Truncated}
		if asBase64 { // which is how package json writes bytes
			e.Embedding, _ = binary.Append(nil, binary.LittleEndian, results[i].Vector) // floats have a fixed size
		}
		return e
	})
	body.TextSize += int64(elementBytes) * int64(len(results)*len(results[0].Vector))
	return body
}

type relevance struct {
	Index     int               `json:"index"`
	Score     float32           `json:"relevance_score"`
	Document  map[string]string `json:"document,omitempty"`
	Truncated bool              `json:"truncated,omitempty"`
}

// Ranking returns the answer to a request for /v1/rerank, with the best first.
func Ranking(model string, request *Request, results []Result) wire.Body {
	ranked, documentBytes := make([]relevance, len(results)), 0
	for i, result := range results {
		ranked[i] = relevance{Index: i, Score: result.Score, Truncated: result.Truncated}
		if request.ReturnDocuments {
			ranked[i].Document = map[string]string{"text": request.Documents[i]}
			documentBytes += len(request.Documents[i])
		}
	}
	slices.SortStableFunc(ranked, func(a, b relevance) int { return cmp.Compare(b.Score, a.Score) })
	if request.TopN != nil {
		ranked = ranked[:min(len(ranked), *request.TopN)]
	}
	body := list(model, "results", results, len(ranked), func(i int) any { return ranked[i] })
	body.TextSize += int64(documentBytes)
	return body
}

// list returns a response whose items are made as they are sent. Its size leaves out their vectors and documents.
func list(model, field string, results []Result, count int, item func(i int) any) wire.Body {
	const itemBytes = 96
	tokens := 0
	for _, result := range results {
		tokens += result.Tokens
	}
	pieces := func(yield func([]byte) bool) {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		write := func(before string, value any) {
			text.WriteString(before)
			_ = encoder.Encode(value)     // it has only texts and finite numbers
			text.Truncate(text.Len() - 1) // the encoder ends a line
		}
		write(`{"object":"list","model":`, model)
		write(`,"usage":`, map[string]int{"prompt_tokens": tokens, "total_tokens": tokens})
		write(",", field)
		separator := ":["
		for i := range count {
			if text.Len() >= wire.PieceSize {
				if !yield(text.Bytes()) {
					return
				}
				text.Reset()
			}
			write(separator, item(i))
			separator = ","
		}
		text.WriteString("]}")
		yield(text.Bytes())
	}
	return wire.Body{JSON: pieces, TextSize: int64(len(model) + itemBytes*(len(results)+1))}
}

// Error returns the value of "error" in the body of a response that has this status.
func Error(status int, message string) map[string]any {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return map[string]any{"message": message, "type": kind, "param": nil, "code": nil}
}
