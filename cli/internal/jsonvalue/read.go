// Package jsonvalue reads and writes a model's values as JSON: a tensor is nested arrays,
// a sequence an array, a map an object, and an empty optional null.
package jsonvalue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon/tenon/cli/internal/literal"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Member is a name in an object, and its value.
type Member struct {
	Name  string
	Value json.RawMessage
}

// bare matches the numbers that Python writes and JSON lacks, and strings so as to pass over them.
var bare = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\b(?i:nan|inf|infinity)\b`)

// bareMark starts a string that stands for such a number, which a string input must not take for text.
const bareMark = "\x00"

// Parse returns text as the other functions want it, or says on which line it is no JSON. It allows bare NaN and Infinity.
func Parse(text []byte) ([]byte, error) {
	if json.Valid(text) {
		return text, nil
	}
	text = bare.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		word := strings.Replace(strings.ToLower(string(match)), "-nan", "nan", 1)
		return []byte(`"\u0000` + word + `"`)
	})
	err := json.Unmarshal(text, new(json.RawMessage))
	if fault, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:max(fault.Offset-1, 0)], []byte("\n")), err)
	}
	return text, err
}

// IsObject reports whether text is an object.
func IsObject(text []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) }

// Members returns those of an object, in order.
func Members(text []byte) (members []Member, err error) {
	if !IsObject(text) {
		return nil, fmt.Errorf("got %.20s, want an object", text)
	}
	decoder, seen := json.NewDecoder(bytes.NewReader(text)), map[string]bool{}
	for _, err = decoder.Token(); err == nil && decoder.More(); {
		key, _ := decoder.Token() // an error comes again from Decode
		name, _ := key.(string)
		if seen[name] {
			return nil, fmt.Errorf("the object has %q twice", name)
		}
		members, seen[name] = append(members, Member{Name: name}), true
		err = decoder.Decode(&members[len(members)-1].Value)
	}
	return members, err
}

// Read returns the value of a type that text holds.
func Read(text []byte, want operator.Info) (tensor.Value, error) {
	switch want.Kind {
	case operator.KindOptional:
		if string(bytes.TrimSpace(text)) == "null" {
			return tensor.Optional{}, nil
		}
		value, err := Read(text, *want.Elem)
		return tensor.Optional{Value: value}, err
	case operator.KindSequence:
		return readSequence(text, *want.Elem)
	case operator.KindMap:
		return readMap(text, want)
	}
	return readTensor(text, want)
}

func readSequence(text []byte, item operator.Info) (tensor.Value, error) {
	var items []json.RawMessage
	if json.Unmarshal(text, &items) != nil {
		return nil, fmt.Errorf("got %.20s, want an array", text)
	}
	var s tensor.Sequence
	if item.Kind == operator.KindTensor {
		s.DType = item.DType
	}
	for i, text := range items {
		value, err := Read(text, item)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
		s.Items = append(s.Items, value)
	}
	return s, nil
}

func readMap(text []byte, want operator.Info) (tensor.Value, error) {
	members, err := Members(text)
	if err != nil {
		return nil, err
	}
	keys, values := codec.NewList(want.DType, 0), codec.NewList(want.Elem.DType, 0)
	for _, m := range members {
		token, _ := newDecoder(m.Value).Token()
		if err := errors.Join(add(keys, m.Name), add(values, token)); err != nil {
			return nil, fmt.Errorf("key %q: %w", m.Name, err)
		}
	}
	var m tensor.Map
	m.Keys, err = keys.Take(len(members))
	if err == nil {
		m.Values, err = values.Take(len(members))
	}
	return m, err
}

func newDecoder(text []byte) *json.Decoder {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // a float64 would round a large int64
	return decoder
}

func add(list *codec.List, token json.Token) error {
	text, isText := token.(string)
	if word, marked := strings.CutPrefix(text, bareMark); marked && bare.FindString(word) == word && word != "" {
		token, isText = word, false
	}
	_, nested := token.(json.Delim)
	switch {
	case token == nil && list.DType.IsFloat():
		token = "NaN"
	case token == nil:
		return fmt.Errorf("got null, want %v", list.DType)
	case token == json.Delim('{'):
		return fmt.Errorf("got an object, want %v", list.DType)
	case nested || list.DType == tensor.String && !isText:
		return fmt.Errorf("got %v, want %v", token, list.DType)
	}
	_, err := literal.Add(list, fmt.Sprint(token))
	return err
}

func readTensor(text []byte, want operator.Info) (tensor.Value, error) {
	var dims, at []int // the lengths of the arrays that have ended, by depth, and the place in those that are open
	decoder, list, rank := newDecoder(text), codec.NewList(want.DType, 0), -1
	for {
		token, err := decoder.Token()
		if err == io.EOF {
			return list.Take(fit(dims, want)...)
		} else if err != nil {
			return nil, err
		}
		switch last := len(at) - 1; {
		case token == json.Delim('[') && (rank < 0 || len(at) < rank):
			at = append(at, 0)
			if len(dims) < len(at) {
				dims = append(dims, -1)
			}
			continue
		case token == json.Delim(']'):
			if dims[last] >= 0 && dims[last] != at[last] {
				return nil, fmt.Errorf("the array at %v has %d elements, want %d like those before it", at[:last], at[last], dims[last])
			}
			dims[last], at = at[last], at[:last]
		case len(at) != len(dims):
			return nil, fmt.Errorf("at %v: got %v, want an array", at, token)
		default:
			if err := add(list, token); err != nil && len(at) == 0 {
				return nil, err
			} else if err != nil {
				return nil, fmt.Errorf("at %v: %w", at, err)
			}
			rank = len(at)
		}
		if len(at) > 0 {
			at[len(at)-1]++
		}
	}
}

// fit gives an input the axes that its text leaves out: a batch of one, a column's last
// axis, or all for a flat array if one dim at most is open. Other dims are left for the run to refuse.
func fit(dims []int, want operator.Info) []int {
	if !want.Ranked() || len(dims) >= want.Rank() {
		return dims
	}
	candidates := [][]int{slices.Concat(slices.Repeat([]int{1}, want.Rank()-len(dims)), dims)}
	if len(dims) == 1 {
		candidates = append(candidates, literal.Shape(want.Shape, dims[0]))
	}
	for _, c := range candidates {
		if operator.MayEqual(tensor.ShapeOf(c...), want.Shape) {
			return c
		}
	}
	return dims
}
