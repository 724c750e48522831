// Package schema follows JSON a byte at a time, and says whether it can still become valid under a JSON Schema.
// Package generate uses that to rule out tokens.
//
// It admits only a plain form of each valid value: properties in the schema's order and no others beside them,
// one space at most after a colon or a comma, and numbers without exponents. A keyword that it cannot hold
// a text to is an error.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strings"
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct{ root *node }

type kind uint8

const (
	union kind = iota
	literal
	text
	number
	integer
	array
	record     // an object that has listed properties
	dictionary // an object that has any
	document   // what lies around the outermost value
)

// node describes a set of values.
type node struct {
	kind       kind
	options    []*node  // of a union; once the schema is compiled, none is itself a union
	literals   []string // sorted
	least      int64    // an integer's value, or the length of a string or an array
	most       int64
	decimals   int   // the digits that an integer may have after a point; its bounds count the last of them
	item       *node // of an array, a dictionary or the document
	properties []property
}

type property struct {
	key      string // as JSON, with its colon
	value    *node
	required bool
}

const (
	// maxInteger is the greatest that every reader of JSON holds exactly.
	maxInteger = 1<<53 - 1
	maxDepth   = 64
	maxNodes   = 10_000
)

var (
	annotations = strings.Fields("$schema $id $comment $defs definitions title description default examples deprecated readOnly writeOnly")
	constraints = strings.Fields(`type properties required additionalProperties items minItems maxItems minLength maxLength
		minimum maximum exclusiveMinimum exclusiveMaximum`)
	anyString = &node{kind: text, most: maxInteger}
)

type compiler struct {
	source     []byte
	references map[string]*node
	unions     []*node
	anything   *node
	depth      int
	nodes      int
}

// Parse compiles a schema.
func Parse(data []byte) (*Schema, error) {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		return nil, fmt.Errorf("JSON Schema: line %d: %w", 1+bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n")), syntax)
	}
	c := &compiler{source: data, references: map[string]*node{}}
	c.anything = c.union(anyString, &node{kind: number}, &node{kind: literal, literals: []string{"false", "null", "true"}})
	c.anything.options = append(c.anything.options, &node{kind: dictionary, item: c.anything}, &node{kind: array, item: c.anything, most: maxInteger})
	root, err := c.reference("#")
	if err != nil {
		return nil, fmt.Errorf("JSON Schema: %w", err)
	}
	for _, u := range c.unions {
		u.options = leaves(u, map[*node]bool{}, nil)
		c.nodes += len(u.options)
		if len(u.options) == 0 || c.nodes > 10*maxNodes {
			return nil, errors.New("JSON Schema: a choice has no alternative but itself, or the choices have too many")
		}
	}
	return &Schema{&node{kind: document, item: root}}, nil
}

func (c *compiler) union(options ...*node) *node {
	u := &node{kind: union, options: options}
	c.unions = append(c.unions, u)
	return u
}

func leaves(n *node, seen map[*node]bool, into []*node) []*node {
	if seen[n] {
		return into
	}
	seen[n] = true
	if n.kind != union {
		return append(into, n)
	}
	for _, option := range n.options {
		into = leaves(option, seen, into)
	}
	return into
}

func (c *compiler) reference(ref string) (*node, error) {
	if n := c.references[ref]; n != nil {
		return n, nil
	}
	pointer, err := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		return nil, fmt.Errorf("$ref is %.60q, want one that starts with #/", ref)
	}
	data := c.source
	for _, step := range steps[1:] {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(data, &fields) // what is no object has no fields
		data = fields[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]
		if data == nil {
			return nil, fmt.Errorf("$ref is %.60q, which the schema does not have", ref)
		}
	}
	n := c.union()
	c.references[ref] = n          // before its body, which may refer to it
	c.nodes += len(c.source) >> 16 // each reference costs a pass over the source
	body, err := c.compile(data)
	n.options = []*node{body}
	return n, err
}

// keywords are those of one schema.
type keywords struct {
	Ref                  string `json:"$ref"`
	AnyOf, AllOf, Enum   []json.RawMessage
	Const, Type          json.RawMessage
	Properties, Items    json.RawMessage
	AdditionalProperties json.RawMessage
	Required             []string

	MinItems, MaxItems, MinLength, MaxLength             *float64
	Minimum, Maximum, ExclusiveMinimum, ExclusiveMaximum *float64
}

// wanted names the types of keywords as JSON does.
var wanted = map[reflect.Kind]string{reflect.Float64: "a number", reflect.Slice: "an array", reflect.String: "a string"}

func (c *compiler) compile(data json.RawMessage) (*node, error) {
	c.nodes++
	c.depth++
	defer func() { c.depth-- }()
	if c.depth > maxDepth || c.nodes > maxNodes {
		return nil, fmt.Errorf("it nests more than %d deep, or has more than %d parts", maxDepth, maxNodes)
	}
	if string(bytes.TrimSpace(data)) == "true" {
		return c.anything, nil
	}
	var given map[string]json.RawMessage
	if json.Unmarshal(data, &given) != nil || given == nil {
		return nil, fmt.Errorf("got %.40q, want an object or true", data)
	}
	var k keywords
	err := json.Unmarshal(data, &k)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		for name, value := range given {
			if strings.EqualFold(name, mistyped.Field) {
				return nil, fmt.Errorf("%s is %.40s, want %s", name, value, wanted[mistyped.Type.Kind()])
			}
		}
	}
	if err != nil {
		return nil, err
	}
	types, err := k.types()
	if err != nil {
		return nil, err
	}
	// only refuses what would have to hold beside the keywords that are followed.
	only := func(followed ...string) error {
		for _, name := range slices.Sorted(maps.Keys(given)) {
			if !slices.Contains(followed, name) && !slices.Contains(annotations, name) {
				return fmt.Errorf("the keyword %.40q is not supported here", name)
			}
		}
		return nil
	}
	var n *node
	var refusal error
	switch {
	case k.Ref != "":
		refusal = only("$ref")
		n, err = c.reference(k.Ref)
	case k.AnyOf != nil:
		refusal = only("anyOf")
		n, err = unionOf(c, k.AnyOf, c.compile)
	case len(k.AllOf) == 1:
		refusal = only("allOf")
		n, err = c.compile(k.AllOf[0])
	case k.Enum != nil:
		refusal = only("enum", "type")
		n, err = enum(k.Enum, types)
	case k.Const != nil:
		refusal = only("const", "type")
		n, err = enum([]json.RawMessage{k.Const}, types)
	default:
		refusal = only(constraints...)
		n, err = unionOf(c, types, func(name string) (*node, error) { return c.ofType(name, &k) })
	}
	return n, errors.Join(refusal, err)
}

// types narrows a schema that names none to the one that its keywords are about, which its author surely meant.
func (k *keywords) types() (names []string, err error) {
	switch {
	case bytes.HasPrefix(k.Type, []byte(`"`)):
		names = make([]string, 1)
		err = json.Unmarshal(k.Type, &names[0])
	case k.Type != nil:
		err = json.Unmarshal(k.Type, &names)
	case k.Properties != nil:
		names = []string{"object"}
	case k.Items != nil:
		names = []string{"array"}
	default:
		names = []string{"object", "array", "string", "number", "boolean", "null"}
	}
	if err != nil || len(names) == 0 {
		return nil, fmt.Errorf(`the type is %.40s, want a name such as "null", or an array of names`, k.Type)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// unionOf returns the union of what compile makes of each item.
func unionOf[T any](c *compiler, items []T, compile func(T) (*node, error)) (*node, error) {
	u := c.union()
	for _, item := range items {
		option, err := compile(item)
		if err != nil {
			return nil, err
		}
		u.options = append(u.options, option)
	}
	return u, nil
}

// bounded returns a node whose bounds are the whole numbers from least to most, within low and the greatest integer.
func bounded(k kind, low int64, least, most *float64) (*node, error) {
	n := &node{kind: k, least: low, most: maxInteger}
	if least != nil {
		n.least = int64(min(max(math.Ceil(*least), float64(low)), maxInteger+1))
	}
	if most != nil {
		n.most = int64(max(min(math.Floor(*most), maxInteger), float64(low-1)))
	}
	if n.least > n.most {
		return n, errors.New("no value lies within the bounds")
	}
	return n, nil
}
