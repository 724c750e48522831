//go:build !unix

package simdtest

import (
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

func guardedBytes(_ testing.TB, size int) []byte { return simd.Aligned[byte](size) }
