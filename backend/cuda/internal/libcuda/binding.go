//go:build !cuda

package libcuda

type binding = loaded
