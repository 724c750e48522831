package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

func (c *compiler) ofType(name string, k *keywords) (*node, error) {
	switch name {
	case "null":
		return &node{kind: literal, literals: []string{"null"}}, nil
	case "boolean":
		return &node{kind: literal, literals: []string{"false", "true"}}, nil
	case "string":
		return bounded(text, 0, k.MinLength, k.MaxLength)
	case "integer":
		return k.multiples(0)
	case "number":
		if cmp.Or(k.Minimum, k.Maximum, k.ExclusiveMinimum, k.ExclusiveMaximum) == nil {
			return &node{kind: number}, nil
		}
		return k.multiples(boundedDecimals)
	case "array":
		n, err := bounded(array, 0, k.MinItems, k.MaxItems)
		if err == nil {
			n.item, err = c.orAnything(k.Items)
		}
		return n, err
	case "object":
		return c.object(k)
	}
	return nil, fmt.Errorf("the type is %.40q, want one of JSON's", name)
}

// A number that has bounds is counted in millionths.
const boundedDecimals = 6

// multiples returns the numbers within the bounds that have at most so many decimals.
func (k *keywords) multiples(decimals int) (*node, error) {
	scale := math.Pow10(decimals)
	// above compares a quotient, as a validator would, since the product may have been rounded across the bound.
	above := func(bound *float64, sign float64, exclusive bool) float64 {
		if bound == nil {
			return math.Inf(-1)
		}
		limit := sign * *bound
		n := math.Floor(limit * scale)
		if n/scale < limit || exclusive && n/scale == limit {
			n++
		}
		if exclusive && n/scale == limit {
			n++
		}
		return n
	}
	low := max(above(k.Minimum, 1, false), above(k.ExclusiveMinimum, 1, true))
	high := -max(above(k.Maximum, -1, false), above(k.ExclusiveMaximum, -1, true))
	n, err := bounded(integer, -maxInteger, &low, &high)
	n.decimals = decimals
	return n, err
}

func (c *compiler) orAnything(data json.RawMessage) (*node, error) {
	if data == nil {
		return c.anything, nil
	}
	return c.compile(data)
}

func (c *compiler) object(k *keywords) (*node, error) {
	names, schemas, err := inOrder(k.Properties)
	if err != nil {
		return nil, err
	}
	if len(names)+len(k.Required) == 0 && string(k.AdditionalProperties) != "false" {
		item, err := c.orAnything(k.AdditionalProperties)
		return &node{kind: dictionary, item: item}, err
	}
	required := map[string]bool{}
	for _, name := range k.Required {
		required[name] = true
		if _, listed := schemas[name]; !listed {
			names = append(names, name)
			schemas[name] = k.AdditionalProperties
		}
	}
	n := &node{kind: record}
	for _, name := range names {
		value, err := c.orAnything(schemas[name])
		if err != nil {
			return nil, fmt.Errorf("property %.40q: %w", name, err)
		}
		n.properties = append(n.properties, property{spell(name) + ":", value, required[name]})
	}
	return n, nil
}

// inOrder reads an object, which may be absent, and keeps the order of its names.
func inOrder(object json.RawMessage) (names []string, values map[string]json.RawMessage, err error) {
	values = map[string]json.RawMessage{}
	if object == nil {
		return nil, values, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(object))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return nil, nil, fmt.Errorf("the properties are %.40s, want an object", object)
	}
	for decoder.More() {
		key, _ := decoder.Token() // the text has been decoded once already
		name, _ := key.(string)
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, nil, err
		}
		if values[name] == nil {
			names = append(names, name)
		}
		values[name] = value
	}
	return names, values, nil
}

// spell writes a value that came from JSON as a model would: "é" and "<" are not escaped.
func spell(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return strings.TrimSuffix(out.String(), "\n")
}

// enum keeps the values that have one of the types.
func enum(values []json.RawMessage, types []string) (*node, error) {
	n := &node{kind: literal}
	for _, data := range values {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		var value any
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		name := typeOf(value)
		if slices.Contains(types, name) || name == "integer" && slices.Contains(types, "number") {
			n.literals = append(n.literals, spell(value))
		}
	}
	if len(n.literals) == 0 {
		return nil, errors.New("no listed value has the schema's type")
	}
	slices.Sort(n.literals)
	n.literals = slices.Compact(n.literals)
	return n, nil
}

func typeOf(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case string:
		return "string"
	case []any:
		return "array"
	case json.Number:
		if x, err := value.Float64(); err == nil && x == math.Trunc(x) {
			return "integer"
		}
		return "number"
	}
	return "object"
}
