package tensor

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestDimsSimplify(t *testing.T) {
	a, b, n := Symbol("a"), Symbol("b"), Fixed
	for i, c := range []struct {
		dim  Dim
		want string
	}{
		{a.Add(b).Sub(b), "a"},
		{a.Mul(n(12)).Add(n(1)), "12*a+1"},
		{a.Mul(b).Mul(n(384)).Div(a.Mul(n(12))), "32*b"},
		{a.Mul(n(4)).Add(n(3)).Div(n(2)), "2*a+1"},
		{a.Div(n(2)).Div(n(3)), "floor(a/6)"},
		{n(-7).Div(n(2)), "-4"},
		{a.Add(b).Min(a), "a"},
		{a.Min(n(math.MaxInt)), "a"},
		{a.Max(n(0)), "a"},
		{a.Min(n(512)), "min(a,512)"},
		{a.Div(n(0)), "?"},
		{n(math.MaxInt).Add(n(1)), "?"},
		{n(math.MinInt).Mul(n(-1)), "?"},
		{Unknown().Sub(Unknown()), "?"},
		{Shape{Unknown(), n(0)}.Size(), "0"},
	} {
		if got := c.dim.String(); got != c.want {
			t.Errorf("row %d: got %s, want %s", i, got, c.want)
		}
	}
	if Unknown().Same(Unknown()) || Fresh().Same(Fresh()) {
		t.Error("two dims of which nothing is known are the same")
	}
}

// drawDim returns a random expression and, by plain arithmetic, its value.
func drawDim(t *rapid.T, symbols map[string]int, depth int) (Dim, int) {
	if depth == 0 || rapid.IntRange(0, 5).Draw(t, "leaf") == 0 {
		if name := rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "symbol"); name != "" {
			return Symbol(name), symbols[name]
		}
		n := rapid.IntRange(-6, 12).Draw(t, "number")
		return Fixed(n), n
	}
	d, x := drawDim(t, symbols, depth-1)
	e, y := drawDim(t, symbols, depth-1)
	switch op := rapid.SampledFrom([]string{"+", "-", "*", "/", "min", "max"}).Draw(t, "op"); {
	case op == "-":
		return d.Sub(e), x - y
	case op == "*":
		return d.Mul(e), x * y
	case op == "/" && y != 0:
		return d.Div(e), int(math.Floor(float64(x) / float64(y)))
	case op == "min":
		return d.Min(e), min(x, y)
	case op == "max":
		return d.Max(e), max(x, y)
	}
	return d.Add(e), x + y
}

func drawSymbols(t *rapid.T) map[string]int {
	size := rapid.IntRange(0, 14)
	return map[string]int{"a": size.Draw(t, "a"), "b": size.Draw(t, "b"), "c": size.Draw(t, "c")}
}

func TestDimsAgreeWithArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		symbols := drawSymbols(t)
		for range 20 {
			d, want := drawDim(t, symbols, 3)
			got, ok := d.Eval(func(name string) (int, bool) { return symbols[name], true })
			if !d.IsUnknown() && (!ok || got != want) || d.NonNegative() && want < 0 {
				t.Fatalf("%v at %v: got %d (known %v, not negative %v), want %d", d, symbols, got, ok, d.NonNegative(), want)
			}
		}
	})
}

func TestEqualExpressionsAreIdentical(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		symbols := drawSymbols(t)
		a, _ := drawDim(t, symbols, 2)
		b, _ := drawDim(t, symbols, 2)
		c, _ := drawDim(t, symbols, 1)
		for law, sides := range map[string][2]Dim{
			"a+b = b+a":      {a.Add(b), b.Add(a)},
			"ab = ba":        {a.Mul(b), b.Mul(a)},
			"a+b-b = a":      {a.Add(b).Sub(b), a},
			"(a+b)c = ac+bc": {a.Add(b).Mul(c), a.Mul(c).Add(b.Mul(c))},
			"6a/3 = 2a":      {a.Mul(Fixed(6)).Div(Fixed(3)), a.Add(a)},
		} {
			if sides[0] != sides[1] && !sides[0].IsUnknown() && !sides[1].IsUnknown() {
				t.Fatalf("%s: %v is not %v", law, sides[0], sides[1])
			}
		}
	})
}
