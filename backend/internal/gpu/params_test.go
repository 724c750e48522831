package gpu

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestReciprocalsDivideExactly(t *testing.T) {
	for _, d := range []uint32{1, 2, 3, 7, 49, 64, 641, 50176, 1<<30 + 1, maxIndex} {
		magic, shift := reciprocal(d)
		last := (1<<31 - 1) / d * d
		for _, n := range []uint32{0, 1, d - 1, d, d + 1, last - 1, last, 1<<31 - 1} {
			if got := (uint32(uint64(n)*uint64(magic)>>32) + n) >> shift; got != n/d {
				t.Errorf("%d/%d gives %d", n, d, got)
			}
		}
	}
}

func TestProgramsHaveTheirEntries(t *testing.T) {
	kernel := regexp.MustCompile(`(?m)^\w*KERNEL (\w+)\(`)
	for _, traits := range []Traits{{}, {CPULike: true}, {CPULike: true, VectorWidth: 16}} {
		for _, p := range Programs(traits) {
			var found []string
			for _, match := range kernel.FindAllStringSubmatch(p.Source(OpenCL), -1) {
				found = append(found, match[1])
			}
			if got, want := strings.Join(found, " "), strings.Join(p.Entries, " "); got != want {
				t.Errorf("%s has %q, and lists %q", p.Name, got, want)
			}
		}
	}
}

type idleTarget struct{ traits Traits }

func (t idleTarget) Traits() Traits                       { return t.traits }
func (idleTarget) Function(*Program, string) (any, error) { return struct{}{}, nil }

func TestWhatDoesNotFitIsDeclined(t *testing.T) {
	roomy := Traits{MaxGroup: 256, LocalMemory: 32 << 10}
	tests := []struct {
		name   string
		traits Traits
		side   int
		want   string
	}{
		{"it fits", roomy, 1 << 15, ""},
		{"32-bit indices", roomy, 1 << 16, "too large for 32-bit indices"},
		{"small groups", Traits{MaxGroup: 128, LocalMemory: 32 << 10}, 4, "128 work-items"},
		{"little local memory", Traits{MaxGroup: 256, LocalMemory: 16 << 10}, 4, "16384 bytes"},
	}
	for _, test := range tests {
		square := operator.Tensor(tensor.Float32, tensor.ShapeOf(test.side, test.side)...)
		d := &device{target: idleTarget{test.traits}, traits: test.traits}
		_, err := defineAll(d, "map", bindActivation).Bind(operator.Relu{}, &backend.Node{In: []operator.Info{square}, Out: []operator.Info{square}})
		if test.want == "" && err != nil || test.want != "" && (!errors.Is(err, backend.ErrDeclined) || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%s: got %v, want %q", test.name, err, test.want)
		}
	}
}
