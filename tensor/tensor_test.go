package tensor

import (
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFaultsAreCarried(t *testing.T) {
	for want, value := range map[string]Value{
		"float32[2 3] takes 6 elements, got 2":    Of([]float32{1, 2}, 2, 3),
		"float32[3] takes 3 elements, got 2":      New(Float32, 2).Reshape(3),
		"dims [2 -1] include a negative one":      New(Float32, 2, -1),
		"too many elements":                       New(Float32, math.MaxInt, 0, 2),
		"too large to address":                    New(Float32, math.MaxInt/2),
		"no valid dtype":                          New(DType(99), 1),
		"got int64[], want a float32 tensor":      Scalar[int64](1),
		"got empty optional, want a float32 tens": Optional{},
		"got nil, want":                           nil,
	} {
		if _, err := Data[float32](value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

type elsewhere struct{ Foreign }

func (*elsewhere) String() string { return "elsewhere" }

func TestCloneOfAForeignValueIsThatValue(t *testing.T) {
	v := new(elsewhere)
	if got := Clone(Optional{v}).(Optional).Value; got != v {
		t.Errorf("the clone holds %v, want the same %v", got, v)
	}
}

func TestViewsShareAndClonesDoNot(t *testing.T) {
	data := []int32{1, 2, 3, 4}
	x := Of(data, 2, 2)
	view, clone := x.Reshape(4), Clone(Optional{Sequence{Items: []Value{x}}})
	data[0] = 9
	if diff := cmp.Diff([]int{9, 2, 3, 4}, view.Ints()); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(Optional{Sequence{Items: []Value{Of([]int32{1, 2, 3, 4}, 2, 2)}}}, clone); diff != "" {
		t.Error(diff)
	}
}

func TestResizeKeepsStorageThatSuffices(t *testing.T) {
	x := New(Float32, 8, 16)
	at := x.Pointer()
	if uintptr(at)%64 != 0 {
		t.Errorf("the storage is at %p, want a multiple of 64", at)
	}
	if allocs := testing.AllocsPerRun(5, func() { x.Resize(Int64, 2, 4); x.Resize(Float32, 128) }); allocs != 0 || x.Pointer() != at {
		t.Errorf("resizing within the storage made %v allocations", allocs)
	}
	x.Resize(String, 1)
	if x.Pointer() == at {
		t.Error("strings took memory in which the collector expects no pointers")
	}
}

func TestIntsSaturate(t *testing.T) {
	if diff := cmp.Diff([]int{-2, 0, math.MaxInt, math.MinInt}, Vector(-2.7, nan, inf, -1e300).Ints()); diff != "" {
		t.Error(diff)
	}
	if got := Scalar[uint64](math.MaxUint64).Ints()[0]; got != math.MaxInt {
		t.Errorf("got %d, want the largest int", got)
	}
}

func TestMapsConvertToGo(t *testing.T) {
	want := map[string]float32{"b": 0.25, "a": 0.75}
	got, err := MapsOf[string, float32](Sequence{Items: []Value{NewMap(want)}})
	if diff := cmp.Diff([]map[string]float32{want}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := MapOf[int64, float32](NewMap(want)); err == nil {
		t.Error("string keys were read as int64")
	}
}

func TestDTypesAreFoundByNameAndGoType(t *testing.T) {
	for _, d := range DTypes() {
		if parsed, err := ParseDType(d.String()); err != nil || parsed != d || DTypeFor(reflect.TypeOf(dtypes[d].zero)) != d {
			t.Errorf("%v came back as %v (%v)", d, parsed, err)
		}
	}
}
