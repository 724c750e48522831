package pattern

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

// The answers are those of Oniguruma, in Hugging Face's tokenizers 0.23.1.
func TestExpressionsMeanWhatTheyDoInOniguruma(t *testing.T) {
	for _, c := range []struct {
		name, expr, text string
		want             []string
	}{
		{"\\s and \\w are Unicode", `\w+\s`, "é中\u3000! ", []string{"é中\u3000"}},
		{"\\w has superscripts only outside brackets", `\w!|[\w]\?`, "²! ²?", []string{"²!"}},
		{"\\d and \\h", `\d\h`, "٣f 1g", []string{"٣f"}},
		{"anchors are by line", `^a|b$`, "aab\nabb", []string{"a", "b", "a", "b"}},
		{"anchors of the text", `\Aa|b\Z`, "ab\nab\n", []string{"a", "b"}},
		{"a word boundary", `\bé\B`, "éa aéa é", []string{"é"}},
		{"a dot stops at a newline unless m is set", `a.|(?m:b.)`, "a\nb\n", []string{"b\n"}},
		{"a nested class", ` ?[^(\s|[.,])]+`, "ab, c|d", []string{"ab", " c", "d"}},
		{"an intersection", `[\p{L}&&[^\p{Han}]]+`, "aя中b", []string{"aя", "b"}},
		{"POSIX classes", `[[:punct:]]+[[:^alpha:]]`, "a$!1", []string{"$!1"}},
		{"negated properties", `\P{L}\p{^Number}`, "a1b11", []string{"1b"}},
		{"brackets and hyphens as members", `[]a-c-]+`, "]b-d", []string{"]b-"}},
		{"escapes of characters", `\x{4E2D}|\u00E9|\x41|\t|\040|\.`, "中éA\t .x", []string{"中", "é", "A", "\t", " ", "."}},
		{"case folds in a group only", `(?i:'s)t`, "'St 'ſt 'sT", []string{"'St", "'ſt"}},
		{"an option reaches past a bar", `a(?i)b|c`, "aB aC c", []string{"aB", "aC"}},
		{"case folds before negation", `(?i)[^a]+`, "bAc", []string{"b", "c"}},
		{"extended syntax", `(?x) a b # comment`, "a b ab", []string{"ab"}},
		{"a possessive repeat gives nothing back", `a++a|b++`, "aaa bb", []string{"bb"}},
		{"a plus after an interval repeats it", `\d{1,2}+`, "12345", []string{"12345"}},
		{"lazy and open intervals", `a{2,}?|b{,2}c`, "aaaaa bbbc", []string{"aa", "aa", "bbc"}},
		{"a brace that starts no interval", `a{b}`, "a{b}", []string{"a{b}"}},
		{"look-ahead and look-behind", `(?<=é)\s+(?!\S)`, "é   a  ", []string{"  "}},
		{"a backreference", `(.)\1+`, "aabccc", []string{"aa", "ccc"}},
		{"a named group and a line break", `(?<end>\R)`, "a\r\nb\n", []string{"\r\n", "\n"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			find, err := Compile(c.expr)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, match := range find(nil, []byte(c.text)) {
				got = append(got, c.text[match.Start:match.End])
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestBothEnginesSkipAnEmptyMatchAfterAMatch(t *testing.T) {
	for _, expr := range []string{`a*`, `a*+`} {
		find, err := Compile(expr)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]Range{{0, 0}, {2, 4}, {5, 5}}, find(nil, []byte("éaab"))); diff != "" {
			t.Errorf("%s: %s", expr, diff)
		}
	}
}

func TestWhatIsNotUnderstoodIsRefused(t *testing.T) {
	for expr, want := range map[string]string{
		`(a`:                     "not closed",
		`a)`:                     "closes nothing",
		`[a`:                     "not closed",
		`[b-a]`:                  "is empty",
		`*a`:                     "repeats nothing",
		`a\`:                     "ends too soon",
		`\p{Elvish}`:             `the property "Elvish" is not supported`,
		`a\K`:                    `\K is not supported`,
		`\xE9`:                   `\x is not supported`,
		`\x{110000}`:             "is no character",
		`(?~a)`:                  "is not supported",
		`(a)\12`:                 `\12 is not supported`,
		`\1`:                     "undefined group",
		strings.Repeat("(", 200): "nested more than",
	} {
		if _, err := Compile(expr); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", expr, err, want)
		}
	}
}

func TestScannersMatchAsTheirExpressions(t *testing.T) {
	parts := strings.Split(" ; ; ;\n;\r;\t;\u3000;';';s;S;ſ;re;lL;d;é;中;1;½;!;\u0301;<|endoftext|>", ";")
	random := rand.New(rand.NewPCG(1, 2))
	for expr, s := range scanners {
		engine, err := compile(expr)
		if err != nil {
			t.Fatal(err)
		}
		for range 5000 {
			var text []byte
			for range 1 + random.IntN(8) {
				text = append(text, parts[random.IntN(len(parts))]...)
			}
			if got, want := s.findAll(nil, text), engine(nil, text); !slices.Equal(got, want) {
				t.Fatalf("%s on %q: got %v, want %v", expr, text, got, want)
			}
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, expr := range []string{GPT2, `(?i)[a-z&&[^b]]++\b`, `(?x)^(.)\1{,2}? #`, `[[:^alpha:]\x{e9}-\u4e2d]|$`} {
		f.Add(expr)
	}
	text := []byte("aa É1\n中") // short, since a pattern may backtrack without bound
	f.Fuzz(func(t *testing.T, expr string) {
		find, err := Compile(expr)
		if err != nil {
			return
		}
		end := 0
		for _, match := range find(nil, text) {
			if match.Start < end || match.End < match.Start || !utf8.Valid(text[match.Start:match.End]) {
				t.Fatalf("got the match %v after byte %d", match, end)
			}
			end = match.End
		}
	})
}
