// Package ints rounds and multiplies the sizes that kernels cut their work by.
package ints

// CeilDiv returns how many units it takes to hold n.
func CeilDiv(n, unit int) int { return (n + unit - 1) / unit }

// RoundUp returns the least multiple of unit that holds n.
func RoundUp(n, unit int) int { return CeilDiv(n, unit) * unit }

// Product returns how many elements the dims hold.
func Product(dims []int) int {
	count := 1
	for _, d := range dims {
		count *= d
	}
	return count
}
