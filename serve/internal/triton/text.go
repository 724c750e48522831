package triton

import (
	"reflect"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// The text parser needs a descriptor, and structs stand in for generated code. The tag pb names a field,
// the tag ignore lists the fields of the message that are read and dropped, and any other field is an error.

// enum is an integer type whose values have these names, from 0 on.
type enum interface{ names() []string }

var scalars = map[reflect.Kind]descriptorpb.FieldDescriptorProto_Type{
	reflect.Bool:    descriptorpb.FieldDescriptorProto_TYPE_BOOL,
	reflect.String:  descriptorpb.FieldDescriptorProto_TYPE_STRING,
	reflect.Int:     descriptorpb.FieldDescriptorProto_TYPE_INT64,
	reflect.Int32:   descriptorpb.FieldDescriptorProto_TYPE_INT32,
	reflect.Uint32:  descriptorpb.FieldDescriptorProto_TYPE_UINT32,
	reflect.Uint64:  descriptorpb.FieldDescriptorProto_TYPE_UINT64,
	reflect.Float32: descriptorpb.FieldDescriptorProto_TYPE_FLOAT,
}

var configFile = sync.OnceValues(func() (protoreflect.FileDescriptor, error) {
	messages := []*descriptorpb.DescriptorProto{describe("ModelConfig", reflect.TypeFor[Config]())}
	return protodesc.NewFile(&descriptorpb.FileDescriptorProto{Name: new("config"), Syntax: new("proto3"), MessageType: messages}, nil)
})

// unmarshal reads the text format of Protocol Buffers.
func (c *Config) unmarshal(text []byte) error {
	file, err := configFile()
	if err != nil {
		return err
	}
	message := dynamicpb.NewMessage(file.Messages().Get(0))
	if err := prototext.Unmarshal(text, message); err != nil {
		return err
	}
	fill(reflect.ValueOf(c).Elem(), protoreflect.ValueOfMessage(message))
	return nil
}

// describe gives a message whose field numbers are the struct's field indices, plus 1.
func describe(name string, t reflect.Type) *descriptorpb.DescriptorProto {
	message := &descriptorpb.DescriptorProto{Name: &name}
	for f := range t.Fields() {
		message.ReservedName = append(message.ReservedName, strings.Fields(f.Tag.Get("ignore"))...)
		if f.Tag.Get("pb") == "" {
			continue
		}
		field := &descriptorpb.FieldDescriptorProto{
			Name: new(f.Tag.Get("pb")), Number: new(int32(f.Index[0] + 1)), Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(),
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
	for number, name := range e.names() {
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
