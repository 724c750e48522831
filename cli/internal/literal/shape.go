package literal

import "github.com/tenon/tenon/tensor"

// Shape returns the only dims that fit a shape and hold count elements, or nil.
func Shape(shape tensor.Shape, count int) []int {
	dims, open := make([]int, len(shape)), -1
	for i, d := range shape {
		n, fixed := d.Int()
		switch {
		case !fixed && open < 0:
			open = i
		case !fixed || n <= 0 || count%n != 0:
			return nil
		default:
			dims[i], count = n, count/n
		}
	}
	if open >= 0 {
		dims[open] = count
	} else if count != 1 {
		return nil
	}
	return dims
}
