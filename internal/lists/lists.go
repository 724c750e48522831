// Package lists has what several packages need of slices, and package slices lacks.
package lists

import "slices"

// Map returns the result of f for each item. It is never nil.
func Map[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

// Convert returns the numbers as another type.
func Convert[U, T int | int64 | float32 | float64](numbers []T) []U {
	return Map(numbers, func(x T) U { return U(x) })
}

// Range returns the numbers from lo up to hi. It is never nil.
func Range(lo, hi int) []int {
	numbers := make([]int, max(hi-lo, 0))
	for i := range numbers {
		numbers[i] = lo + i
	}
	return numbers
}

// AppendNew appends an item unless the list has it.
func AppendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// Pick returns the items at the given places.
func Pick[T any, I int | int32](items []T, places []I) []T {
	return Map(places, func(at I) T { return items[at] })
}
