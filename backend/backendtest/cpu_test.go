package backendtest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend/backendtest"
	"github.com/tenon/tenon/backend/cpu"
)

// TestCPU compares float kernels with those of float64. Any other is its own reference, so it is
// checked only for writing all of its outputs, and for giving one result however it is fed.
func TestCPU(t *testing.T) {
	// The tests beside these kernels have literal answers for them.
	excused := slices.Concat(
		strings.Fields(`ConcatFromSequence MapEntries Optional OptionalGetElement OptionalHasElement SequenceAt SequenceConstruct
			SequenceEmpty SequenceErase SequenceInsert SequenceLength SplitToSequence ZipMap`), // containers
		strings.Fields("ImageDecoder MurmurHash3 NGramCount RegexFullMatch StringConcat StringNormalizer StringSplit Tokenizer"),
		strings.Fields("Lookup NonMaxSuppression OneVersusOne Probit SquaredDistance TreeEnsemble"),
		strings.Fields("Dropout Multinomial RandomNormal RandomUniform"),
		strings.Fields("Col2Im NonZero Resize Unique"), // of complex numbers
		// Only longer graphs are rewritten to these.
		strings.Fields("ByteAdd ByteMaxPool ConvImageGradient ConvWeightGradient FlipSign PixelBatchNorm PixelGroupNorm PixelPool Update"),
	)
	backendtest.Run(t, tenon.Extension{Backend: cpu.Name, Kernels: cpu.Kernels(), Rules: cpu.Rules()}, backendtest.Options{Excused: excused})
}
