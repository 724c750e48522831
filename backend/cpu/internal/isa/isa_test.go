package isa

import "testing"

func TestCeilings(t *testing.T) {
	const (
		sapphireRapids = AVX2 | AVXVNNI | AVX512 | AVX512VNNI | AMXInt8 | AMXBF16
		graviton3      = NEON | NEONDot | NEONI8MM | NEONBF16
	)
	for _, c := range []struct {
		ceiling       string
		machine, want Features
	}{
		{"", sapphireRapids, sapphireRapids},
		{"unknown", graviton3, graviton3},
		{"avx512", sapphireRapids, AVX2 | AVX512 | AVX512VNNI},
		{"avx2", sapphireRapids, AVX2},
		{"neon", sapphireRapids, 0},
		{"avx2", graviton3, NEON | NEONDot},
		{"neon", graviton3, NEON | NEONDot},
		{"portable", graviton3, 0},
	} {
		if got := c.machine & ceiling(c.ceiling); got != c.want {
			t.Errorf("%q leaves %b of %b, want %b", c.ceiling, got, c.machine, c.want)
		}
	}
}
