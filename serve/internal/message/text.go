package message

import (
	"reflect"
	"strings"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

var scalars = map[reflect.Kind]descriptorpb.FieldDescriptorProto_Type{
	reflect.Bool:    descriptorpb.FieldDescriptorProto_TYPE_BOOL,
	reflect.String:  descriptorpb.FieldDescriptorProto_TYPE_STRING,
	reflect.Int:     descriptorpb.FieldDescriptorProto_TYPE_INT64,
	reflect.Int32:   descriptorpb.FieldDescriptorProto_TYPE_INT32,
	reflect.Uint32:  descriptorpb.FieldDescriptorProto_TYPE_UINT32,
	reflect.Uint64:  descriptorpb.FieldDescriptorProto_TYPE_UINT64,
	reflect.Float32: descriptorpb.FieldDescriptorProto_TYPE_FLOAT,
}

// UnmarshalText reads the text format into the struct that message points to. A field that is not declared is an error.
func UnmarshalText(text []byte, name string, message any) error {
	to := reflect.ValueOf(message).Elem()
	messages := []*descriptorpb.DescriptorProto{describe(name, to.Type())}
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{Name: &name, Syntax: new("proto3"), MessageType: messages}, nil)
	if err != nil {
		return err
	}
	parsed := dynamicpb.NewMessage(file.Messages().Get(0))
	if err := prototext.Unmarshal(text, parsed); err != nil {
		return err
	}
	fill(to, protoreflect.ValueOfMessage(parsed))
	return nil
}

// describe gives a message whose field numbers, which text does not show, are the struct's field indices plus 1.
func describe(name string, t reflect.Type) *descriptorpb.DescriptorProto {
	message := &descriptorpb.DescriptorProto{Name: &name}
	for f := range t.Fields() {
		message.ReservedName = append(message.ReservedName, strings.Fields(f.Tag.Get("ignore"))...)
		if tagOf(f).name == "" {
			continue
		}
		field := &descriptorpb.FieldDescriptorProto{
			Name: new(tagOf(f).name), Number: new(int32(f.Index[0] + 1)), Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(),
		}
		element := f.Type
		switch element.Kind() {
		case reflect.Slice:
			element = element.Elem()
			field.Label = descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum()
		case reflect.Pointer:
			element = element.Elem()
		}
		switch e, isEnum := reflect.Zero(element).Interface().(enum); {
		case isEnum:
			field.Type, field.TypeName = descriptorpb.FieldDescriptorProto_TYPE_ENUM.Enum(), &f.Name
			message.EnumType = append(message.EnumType, describeEnum(f.Name, e))
		case element.Kind() == reflect.Struct:
			field.Type, field.TypeName = descriptorpb.FieldDescriptorProto_TYPE_MESSAGE.Enum(), &f.Name
			message.NestedType = append(message.NestedType, describe(f.Name, element))
		default:
			field.Type = scalars[element.Kind()].Enum()
		}
		message.Field = append(message.Field, field)
	}
	return message
}

func describeEnum(name string, e enum) *descriptorpb.EnumDescriptorProto {
	described := &descriptorpb.EnumDescriptorProto{Name: &name}
	for number, name := range e.Names() {
		described.Value = append(described.Value, &descriptorpb.EnumValueDescriptorProto{Name: &name, Number: new(int32(number))})
	}
	return described
}

func fill(to reflect.Value, from protoreflect.Value) {
	switch to.Kind() {
	case reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		fill(to.Elem(), from)
	case reflect.Slice:
		list := from.List()
		to.Set(reflect.MakeSlice(to.Type(), list.Len(), list.Len()))
		for i := range list.Len() {
			fill(to.Index(i), list.Get(i))
		}
	case reflect.Struct:
		for field, value := range from.Message().Range {
			fill(to.Field(int(field.Number())-1), value)
		}
	default:
		to.Set(reflect.ValueOf(from.Interface()).Convert(to.Type()))
	}
}
