package standard

import (
	"math"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// maxExpansionDepth is the longest run of operators that is multiplied out.
const maxExpansionDepth = 7

// cubic is the coefficients of 1, x, x² and x³.
type cubic [4]float64

func (c cubic) scaled(factor float64) cubic {
	for i := range c {
		c[i] *= factor
	}
	return c
}

// near reports whether c is want, as nearly as exporters write numbers in dtype.
func (c cubic) near(want cubic, dtype tensor.DType) bool {
	tolerance := 1e-6
	switch {
	case dtype.Bits() < 32:
		tolerance = 4e-3
	case dtype.Bits() > 32:
		tolerance = 1e-15
	}
	return slices.EqualFunc(c[:], want[:], func(got, want float64) bool { return math.Abs(got-want) <= tolerance*math.Abs(want) })
}

// expansion is p[0] + p[1]*g, for two values x and g.
type expansion [2]cubic

func (p expansion) near(want expansion, dtype tensor.DType) bool {
	return p[0].near(want[0], dtype) && p[1].near(want[1], dtype)
}

func (p expansion) plus(factor float64, q expansion) expansion {
	for i := range p {
		for j := range p[i] {
			p[i][j] += factor * q[i][j]
		}
	}
	return p
}

func (p expansion) times(q expansion) (product expansion, ok bool) {
	const terms = len(cubic{})
	for i := range len(p) * terms {
		for j := range len(q) * terms {
			coefficient, ofG, ofX := p[i/terms][i%terms]*q[j/terms][j%terms], i/terms+j/terms, i%terms+j%terms
			switch {
			case coefficient == 0:
			case ofG >= len(p) || ofX >= terms:
				return product, false
			default:
				product[ofG][ofX] += coefficient
			}
		}
	}
	return product, true
}

func isArithmetic(n *graph.Node) bool {
	if n == nil {
		return false
	}
	switch n.Op.(type) {
	case operator.Add, operator.Sub, operator.Mul, operator.Div, operator.Pow, operator.Neg:
		return true
	}
	return false
}

// sources returns v and, nearest first, the values from which arithmetic that nothing else needs makes it.
func sources(v *graph.Value, depth int) []*graph.Value {
	if v.Const != nil {
		return nil
	}
	found := []*graph.Value{v}
	if depth > 0 && isArithmetic(v.Producer) && v.SoleReader() != nil {
		for _, in := range v.Producer.In {
			found = append(found, sources(in, depth-1)...)
		}
	}
	return found
}

// expand multiplies out v, if it is made of x, g and numbers that add no axis to x.
func expand(v, x, g *graph.Value, depth int) (p expansion, ok bool) {
	switch number, constant := v.Float(); {
	case v == x:
		return expansion{{1: 1}}, true
	case v == g:
		return expansion{1: {1}}, true
	case constant:
		return expansion{{number}}, v.Rank() <= max(x.Rank(), 0)
	case depth == 0 || !isArithmetic(v.Producer):
		return p, false
	}
	var in [2]expansion
	for i, input := range v.Producer.In {
		in[i], ok = expand(input, x, g, depth-1)
		if !ok {
			return p, false
		}
	}
	number := in[1][0][0]
	isNumber := in[1] == expansion{{number}}
	switch v.Producer.Op.(type) {
	case operator.Add:
		return in[0].plus(1, in[1]), true
	case operator.Sub:
		return in[0].plus(-1, in[1]), true
	case operator.Neg:
		return p.plus(-1, in[0]), true
	case operator.Mul:
		return in[0].times(in[1])
	case operator.Div:
		return p.plus(1/number, in[0]), isNumber && number != 0
	}
	p, ok = in[0].times(in[0])
	if ok && number == 3 {
		p, ok = p.times(in[0])
	}
	return p, ok && isNumber && (number == 2 || number == 3)
}
