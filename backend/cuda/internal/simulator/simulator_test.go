package simulator

import (
	"encoding/binary"
	"strings"
	"testing"
)

// simulate runs a group of two threads. Each has its number in %r0, and in %rd0 the address of 8 bytes that the result is.
func simulate(body string) (uint64, error) {
	k, err := parse("test", `.visible .entry k(.param .u64 y) {
		.shared .align 4 .b8 board[8];
		mov.u32 %r0, %tid.x; ld.param.u64 %rd0, [y]; setp.eq.s32 %p0, %r0, 0;`+body+"ret;\n}", "k")
	if err != nil {
		return 0, err
	}
	y := region{1 << 36, make([]byte, 8), true}
	err = k.launch(1, 2, [][]byte{binary.LittleEndian.AppendUint64(nil, y.address)}, []region{y})
	return get(y.data), err
}

func TestInstructions(t *testing.T) {
	for instruction, want := range map[string]uint64{
		"shr.s32 %r1, -8, 1":                                                    0xfffffffc,
		"shr.u32 %r1, -8, 40":                                                   0,
		"mul.hi.u32 %r1, -1, 16":                                                15,
		"rem.s32 %r1, -7, 2":                                                    0xffffffff,
		"min.u32 %r1, -1, 3":                                                    3,
		"bfi.b32 %r1, 5, 0xffff, 4, 4":                                          0xff5f,
		"cvt.rzi.s32.f32 %r1, 0f7F800000":                                       0x7fffffff,
		"cvt.rni.s32.f32 %r1, 0f40200000":                                       2,
		"max.f32 %r1, 0f7FC00000, 0f3F800000":                                   0x3f800000,
		"fma.rm.f32 %r1, 0f3F800000, 0f3F800000, 0fB0000000":                    0x3f7fffff,
		"setp.ltu.f32 %p1, 0f7FC00000, 0f0; selp.u32 %r1, 1, 2, %p1":            1,
		"setp.ne.f32 %p1, 0f7FC00000, 0f0; selp.u32 %r1, 1, 2, %p1":             2,
		"@%p0 st.shared.u32 [board], 9; bar.sync 0; ld.shared.u32 %r1, [board]": 9,
	} {
		if got, err := simulate(instruction + "; st.global.u32 [%rd0], %r1;"); got != want || err != nil {
			t.Errorf("%s: got %#x, %v, want %#x", instruction, got, err, want)
		}
	}
}

func TestFaultsAreCaught(t *testing.T) {
	for body, want := range map[string]string{
		"ld.global.u32 %r1, [%rd0+2];":                                "not aligned",
		"ld.global.u32 %r1, [%rd0+8];":                                "not in a span",
		"ld.shared.u32 %r1, [board+8];":                               "not in a shared variable",
		"@%p0 st.shared.u32 [board], 9; ld.shared.u32 %r1, [board];":  "race",
		"ld.shared.u32 %r1, [board]; @!%p0 st.shared.u32 [board], 9;": "race",
		"@%p0 bar.sync 0;":                                            "same barrier",
		"popc.b32 %r1, 3;":                                            "not known",
	} {
		if _, err := simulate(body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", body, err, want)
		}
	}
}
