package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// For returns the schema of the JSON that encoding/json decodes into a T. A field is required unless its tag has
// omitempty or omitzero, a pointer may be null, and the tag enum:"a,b" lists a string's values.
// A type that decodes itself, as time.Time does, is an error.
func For[T any]() (*Schema, error) {
	d := describer{names: map[reflect.Type]string{}, definitions: object{}}
	root, err := d.describe(reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	root["$defs"] = d.definitions
	return Parse([]byte(spell(root)))
}

type object = map[string]any

type describer struct {
	names       map[reflect.Type]string
	definitions object
}

// describe gives a named type a definition, since it may contain itself.
func (d describer) describe(t reflect.Type) (schema object, err error) {
	if t.Name() == "" {
		return d.define(t)
	}
	if d.names[t] == "" {
		d.names[t] = fmt.Sprint(len(d.names))
		d.definitions[d.names[t]], err = d.define(t)
	}
	return object{"$ref": "#/$defs/" + d.names[t]}, err
}

func (d describer) define(t reflect.Type) (object, error) {
	pointer, zero := reflect.PointerTo(t), reflect.Zero(t)
	switch kind := t.Kind(); {
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()), pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
	case kind == reflect.Bool:
		return object{"type": "boolean"}, nil
	case kind == reflect.String && t != reflect.TypeFor[json.Number]():
		return object{"type": "string"}, nil
	case zero.CanFloat():
		return object{"type": "number"}, nil
	case zero.CanInt():
		most := int64(1)<<(t.Bits()-1) - 1
		return object{"type": "integer", "minimum": -most - 1, "maximum": most}, nil
	case zero.CanUint():
		return object{"type": "integer", "minimum": 0, "maximum": uint64(1)<<t.Bits() - 1}, nil
	case kind == reflect.Interface && t.NumMethod() == 0:
		return object{}, nil
	case kind == reflect.Struct:
		return d.structure(t)
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map && t.Key() == reflect.TypeFor[string]():
		return d.container(t)
	}
	return nil, fmt.Errorf("no schema is known for the type %v", t)
}

func (d describer) container(t reflect.Type) (object, error) {
	item, err := d.describe(t.Elem())
	switch t.Kind() {
	case reflect.Pointer:
		return object{"anyOf": []object{item, {"type": "null"}}}, err
	case reflect.Map:
		return object{"type": "object", "additionalProperties": item}, err
	case reflect.Array:
		return object{"items": item, "minItems": t.Len(), "maxItems": t.Len()}, err
	default:
		return object{"items": item}, err
	}
}

func (d describer) structure(t reflect.Type) (object, error) {
	var properties []string // as JSON, since a map would lose their order
	required := []string{}
	for field := range t.Fields() {
		tag := strings.Split(field.Tag.Get("json"), ",")
		name, options := tag[0], tag[1:]
		if field.Tag.Get("json") == "-" || !field.IsExported() && !field.Anonymous {
			continue
		}
		if field.Anonymous && name == "" || slices.Contains(options, "string") {
			return nil, fmt.Errorf("field %s of %v is embedded or has the option string, which is not supported", field.Name, t)
		}
		if name == "" {
			name = field.Name
		}
		value, err := d.describe(field.Type)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", field.Name, err)
		}
		if values, listed := field.Tag.Lookup("enum"); listed {
			if field.Type.Kind() != reflect.String {
				return nil, fmt.Errorf("field %s has the tag enum and the type %v, want a string", field.Name, field.Type)
			}
			value = object{"enum": strings.Split(values, ",")}
		}
		properties = append(properties, spell(name)+":"+spell(value))
		if !slices.Contains(options, "omitempty") && !slices.Contains(options, "omitzero") {
			required = append(required, name)
		}
	}
	return object{"properties": json.RawMessage("{" + strings.Join(properties, ",") + "}"), "required": required, "additionalProperties": false}, nil
}
