// Package message lets plain structs stand in for the generated code of Protocol Buffers.
//
// The tag `pb:"name,number"` declares a field. A third part, "omitzero", leaves it out of JSON when it is zero:
// that is for one of several choices, and for a field that older clients do not know.
// The tag `ignore` lists the fields of a message that its text may have, and that are dropped.
package message

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// enum is an integer type whose values have these names, from 0 on.
type enum interface{ Names() []string }

type tag struct {
	name     string
	number   protowire.Number
	omitZero bool
}

// tagOf gives no name for a field that is no part of the message.
func tagOf(f reflect.StructField) tag {
	name, rest, _ := strings.Cut(f.Tag.Get("pb"), ",")
	digits, option, _ := strings.Cut(rest, ",")
	number, _ := strconv.Atoi(digits)
	return tag{name, protowire.Number(number), option == "omitzero"}
}

func fieldsOf(message reflect.Value) iter.Seq2[tag, reflect.Value] {
	return func(yield func(tag, reflect.Value) bool) {
		for f, value := range message.Fields() {
			if t := tagOf(f); t.name != "" && !yield(t, value) {
				return
			}
		}
	}
}

// JSON returns a struct or a list as Triton writes it: with every scalar and list, and with integers as numbers.
func JSON(message any) json.RawMessage { return appendJSON(nil, reflect.ValueOf(message)) }

func appendJSON(text []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Pointer:
		return appendJSON(text, v.Elem())
	case reflect.Slice:
		text = append(text, '[')
		for i := range v.Len() {
			text = append(appendJSON(text, v.Index(i)), ',')
		}
		return append(bytes.TrimSuffix(text, []byte(",")), ']')
	case reflect.Struct:
		text = append(text, '{')
		for t, value := range fieldsOf(v) {
			if optional := t.omitZero || value.Kind() == reflect.Pointer; !optional || !value.IsZero() {
				text = append(strconv.AppendQuote(text, t.name), ':')
				text = append(appendJSON(text, value), ',')
			}
		}
		return append(bytes.TrimSuffix(text, []byte(",")), '}')
	}
	scalar := v.Interface()
	if e, isEnum := scalar.(enum); isEnum && v.Int() >= 0 && int(v.Int()) < len(e.Names()) {
		scalar = e.Names()[v.Int()]
	}
	encoded, err := json.Marshal(scalar)
	if err != nil { // a float that is not finite
		return strconv.AppendQuote(text, strings.NewReplacer("+", "", "Inf", "Infinity").Replace(fmt.Sprint(scalar)))
	}
	return append(text, encoded...)
}
