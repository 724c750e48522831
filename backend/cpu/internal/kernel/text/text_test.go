package text_test

import (
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
)

func TestLiteralAnswers(t *testing.T) {
	text, i64, values := testkit.Text, testkit.I64, testkit.Values
	grams := []operator.NGram{{Tokens: []int64{1}, Column: 2}, {Tokens: []int64{1, 2}}, {Tokens: []int64{1, 2, 1}, Column: 1}}
	testkit.Run(t, []testkit.Case{
		{Name: "both sides broadcast", Op: operator.StringConcat{}, In: values(text(2, 1).Of("a", "b"), text(2).Of("x", "y")),
			Want: values(text(2, 2).Of("ax", "ay", "bx", "by"))},
		{Name: "runs of white space", Op: operator.StringSplit{MaxSplit: 1}, In: values(text(3).Of(" a \t b c ", "", "d")),
			Want: values(text(3, 2).Of("a", "b c", "", "", "d", ""), i64(3).Of(2, 0, 1))},
		{Name: "delimiters side by side", Op: operator.StringSplit{Delimiter: "--", MaxSplit: -1}, In: values(text().Of("a----b")),
			Want: values(text(3).Of("a", "", "b"), i64().Of(3))},
		{Name: "counts alone", Op: operator.StringSplit{Delimiter: ",", MaxSplit: 1 << 30}, In: values(text(2).Of("a,b", "")), Want: values(nil, i64(2).Of(2, 1))},
		{Name: "tokens that match", Op: operator.Tokenizer{Pattern: `\pL+`, MinLength: 2, Pad: "#"}, In: values(text(2).Of("é to be", "or")),
			Want: values(text(2, 2).Of("to", "be", "or", "#"))},
		{Name: "tokens between separators", Op: operator.Tokenizer{Separators: []string{" ", ";+"}, Mark: true}, In: values(text(1).Of("a;;b  c")),
			Want: values(text(1, 5).Of("\x02", "a", "b", "c", "\x03"))},
		{Name: "marks alone", Op: operator.Tokenizer{Pattern: "a", Mark: true}, In: values(text(1).Of("b")), Want: values(text(1, 0).Of())},
		{Name: "characters", Op: operator.Tokenizer{Separators: []string{""}}, In: values(text(1).Of("né")), Want: values(text(1, 2).Of("n", "é"))},
		{Name: "stop words in any case", Op: operator.StringNormalizer{StopWords: []string{"Été"}, Case: "UPPER"},
			In: values(text(1, 2).Of("éTÉ", "né")), Want: values(text(1, 1).Of("NÉ"))},
		{Name: "nothing left", Op: operator.StringNormalizer{StopWords: []string{"a"}, Case: "NONE"}, In: values(text(1).Of("a")), Want: values(text(1).Of(""))},
		{Name: "several rows", Op: operator.StringNormalizer{Case: "NONE"}, In: values(text(2, 1).Of("a", "b")), Err: "want dims [C] or [1 C]"},
		{Name: "any alternative may match the whole", Op: operator.RegexFullMatch{Pattern: `a|ab+?|\Qc)`}, In: values(text(5).Of("abb", "ba", "a\n", "c)", "")),
			Want: values(testkit.Bool(5).Of(true, false, false, true, false))},
		{Name: "a bad pattern", Op: operator.RegexFullMatch{Pattern: "("}, In: values(text(1).Of("")), Err: "RE2"},
		{Name: "skips count a lone token once", Op: operator.NGramCount{Grams: grams, Columns: 3, MaxSkip: 1},
			In: values(i64(2, 5).Of(1, 2, 2, 7, 1, 2, 2, 2, 1, 2)), Want: values(testkit.F32(2, 3).Of(2, 1, 2, 1, 0, 1))},
		{Name: "no tokens", Op: operator.NGramCount{Grams: grams, Columns: 3}, In: values(i64(0).Of()), Want: values(testkit.F32(3).Of(0, 0, 0))},
	})
}
