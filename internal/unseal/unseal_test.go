package unseal_test

import (
	"reflect"
	"testing"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/link"
)

func TestTheStateIsTheFirstField(t *testing.T) {
	for outer, want := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[backend.Frame](): reflect.TypeFor[link.Frame](),
		reflect.TypeFor[backend.Node]():  reflect.TypeFor[link.Requests](),
	} {
		if got := outer.Field(0).Type; got != want {
			t.Errorf("%v starts with %v, want %v", outer, got, want)
		}
	}
}
