package backendtest_test

import (
	"context"
	"fmt"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/backendtest"
	"github.com/tenon/tenon/tensor"
)

// An operator that the CPU does not have needs a case with answers.
func ExampleCase() {
	extension := tenon.Extension{Kernels: backend.Func[func(float32) float32]("double", func(_ Double, f *backend.Frame) error {
		for i, x := range backend.In[float32](f, 0) {
			backend.Out[float32](f, 0)[i] = 2 * x
		}
		return nil
	})}
	options := backendtest.Options{Cases: []backendtest.Case{{
		Name: "keeps the sign",
		Op:   Double{},
		In:   []*tensor.Tensor{tensor.Vector[float32](1, -2)},
		Want: []*tensor.Tensor{tensor.Vector[float32](2, -4)},
	}}}
	for _, result := range backendtest.Check(context.Background(), extension, options) {
		fmt.Println(result.Subject, result.Runs, result.Err)
	}
	// Output: Double(float32) float32 "double" 2 <nil>
}
