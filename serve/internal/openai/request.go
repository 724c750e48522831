// Package openai reads and writes the JSON of OpenAI's embeddings and completions, and of /v1/rerank as Cohere, Jina and vLLM have it.
package openai

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// MaxTexts is the most that one request may have. It is OpenAI's limit, to which clients keep.
const MaxTexts = 2048

// Request is the body of any route. To embed or rerank, fields that are not known are ignored, since clients add their own.
type Request struct {
	Model string `json:"model"`
	// Truncate, which OpenAI lacks, says whether a long text is cut or refused. With nil the server decides.
	Truncate *bool `json:"truncate"`

	Input          texts  `json:"input"`
	EncodingFormat string `json:"encoding_format"`
	Dimensions     *int   `json:"dimensions"`
	PromptName     string `json:"prompt_name"` // which OpenAI lacks

	Query           *string `json:"query"`
	Documents       texts   `json:"documents"`
	TopN            *int    `json:"top_n"`
	ReturnDocuments bool    `json:"return_documents"`

	Completion *Completion `json:"-"`
}

// DecodeEmbeddings reads a request for /v1/embeddings.
func DecodeEmbeddings(body []byte) (*Request, error) {
	r, err := decode(body)
	switch {
	case err != nil:
		return nil, err
	case len(r.Input) == 0:
		return nil, errors.New(`"input" is missing or empty, want a string or an array of them`)
	case r.EncodingFormat != "" && r.EncodingFormat != "float" && r.EncodingFormat != "base64":
		return nil, fmt.Errorf(`"encoding_format" is %.40q, want float or base64`, r.EncodingFormat)
	case r.Dimensions != nil && *r.Dimensions < 1:
		return nil, fmt.Errorf(`"dimensions" is %d, want 1 or more`, *r.Dimensions)
	}
	return r, nil
}

// DecodeRerank reads a request for /v1/rerank.
func DecodeRerank(body []byte) (*Request, error) {
	r, err := decode(body)
	switch {
	case err != nil:
		return nil, err
	case r.Query == nil:
		return nil, errors.New(`"query" is missing, want a string`)
	case len(r.Documents) == 0:
		return nil, errors.New(`"documents" is missing or empty, want an array of strings`)
	case r.TopN != nil && *r.TopN < 1:
		return nil, fmt.Errorf(`"top_n" is %d, want 1 or more`, *r.TopN)
	}
	return r, nil
}

func decode(body []byte) (*Request, error) {
	r := new(Request)
	err := json.Unmarshal(body, r)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("the request has a JSON %.40s in the place of %q", wrong.Value, wrong.Field)
	}
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		return nil, fmt.Errorf("the body is not JSON: %w", err)
	}
	return r, err
}

// texts is one text, or an array of them. It stops at the limit, before a body of empty strings has taken many times its size.
type texts []string

func (t *texts) UnmarshalJSON(data []byte) error {
	*t = nil
	if string(data) == "null" {
		return nil
	}
	if data[0] != '[' {
		return t.add(data)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		var item json.RawMessage
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		if err := t.add(item); err != nil {
			return err
		}
	}
	return nil
}

func (t *texts) add(item []byte) error {
	var document struct {
		Text *string `json:"text"`
	}
	switch first := item[0]; {
	case len(*t) == MaxTexts:
		return fmt.Errorf("the request has more than %d texts, want no more", MaxTexts)
	case first == '"':
		_ = json.Unmarshal(item, &document.Text) // what is wrong shows as nil
	case first == '{':
		_ = json.Unmarshal(item, &document)
	case first == '[' || '0' <= first && first <= '9':
		// Clients make them with OpenAI's tokenizer, and to another model they would mean other words.
		return errors.New("the request has token ids, want texts; in LangChain, set check_embedding_ctx_length=False")
	}
	if document.Text == nil {
		return fmt.Errorf(`text %d is %.40s, want a string or an object with "text"`, len(*t), item)
	}
	*t = append(*t, *document.Text)
	return nil
}
