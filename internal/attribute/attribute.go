// Package attribute reads the struct tags that name an operator's attributes.
package attribute

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/tensor"
)

// Field is an exported field of an operator.
type Field struct {
	Value    reflect.Value
	GoName   string
	Name     string // in ONNX; empty if the field has no tag
	Required bool
	Words    []string // that the attribute may be, if the field numbers them
	fallback string
}

// Fields yields the fields of a struct, and of the structs that it embeds.
func Fields(op reflect.Value) iter.Seq[Field] {
	return func(yield func(Field) bool) { walk(op, yield) }
}

func walk(op reflect.Value, yield func(Field) bool) bool {
	for i := range op.NumField() {
		field, more := op.Type().Field(i), true
		if field.Anonymous && field.Type.Kind() == reflect.Struct {
			more = walk(op.Field(i), yield)
		} else if field.IsExported() {
			name, option, _ := strings.Cut(field.Tag.Get("onnx"), ",")
			option, words, numbered := strings.Cut(option, "oneof=")
			option = strings.TrimSuffix(option, ",")
			f := Field{Value: op.Field(i), GoName: field.Name, Name: name, Required: option == "required"}
			_, f.fallback, _ = strings.Cut(option, "default=")
			if numbered {
				f.Words = strings.Split(words, "|")
			}
			more = yield(f)
		}
		if !more {
			return false
		}
	}
	return true
}

// AllTagged reports whether the tagged fields hold all that is set in a struct.
func AllTagged(op reflect.Value) bool {
	for i := range op.NumField() {
		field := op.Type().Field(i)
		switch {
		case op.Field(i).IsZero() || field.IsExported() && field.Tag.Get("onnx") != "":
		case !field.Anonymous || field.Type.Kind() != reflect.Struct || !AllTagged(op.Field(i)):
			return false
		}
	}
	return true
}

// SetDefault gives the field the default in its tag, if there is one.
func (f Field) SetDefault() error {
	if f.fallback == "" {
		return nil
	}
	return f.Set(f.fallback)
}

// Set gives the field a value that is written as text, with commas between the items of a list.
func (f Field) Set(text string) error {
	if i := slices.Index(f.Words, text); i >= 0 {
		text = strconv.Itoa(i)
	}
	return set(f.Value, text)
}

func set(field reflect.Value, text string) (err error) {
	var value any
	switch {
	case field.Type() == reflect.TypeFor[tensor.DType]():
		value, err = tensor.ParseDType(text)
	case field.Kind() == reflect.Bool:
		value, err = strconv.ParseBool(text)
	case field.Kind() == reflect.String:
		value = text
	case field.CanInt():
		value, err = strconv.ParseInt(text, 10, field.Type().Bits())
	case field.CanUint():
		value, err = strconv.ParseUint(text, 10, field.Type().Bits())
	case field.CanFloat():
		value, err = strconv.ParseFloat(text, field.Type().Bits())
	case field.Kind() == reflect.Slice:
		items := strings.Split(text, ",")
		field.Set(reflect.MakeSlice(field.Type(), len(items), len(items)))
		for i := 0; i < len(items) && err == nil; i++ {
			err = set(field.Index(i), strings.TrimSpace(items[i]))
		}
		return err
	default:
		return fmt.Errorf("a %v cannot be written as text", field.Type())
	}
	field.Set(reflect.ValueOf(value).Convert(field.Type()))
	return err
}
