package simd

// Winograd is the minimal filtering algorithm that makes Outputs results of a
// kernel of Points-Outputs+1 taps with Points multiplications (Lavin and Gray,
// 2015). It evaluates at 0, then ±1, ±2 and ±1/2 as far as needed, then infinity.
//
// Points is 4, 6 or 8 and Outputs is 2 or 4; or both are 1, which only copies.
type Winograd struct{ Points, Outputs int }

// maxPoints bounds [Winograd.Points].
const maxPoints = 8

var winogradPoints = [maxPoints - 1]float64{0, 1, -1, 2, -2, 0.5, -0.5}

// Unit returns the point whose product is added, as it is, to every output.
func (w Winograd) Unit() int { return min(w.Points-1, 1) }

// Filter returns the factor of a kernel's tap in its value at a point.
func (w Winograd) Filter(point, tap int) float64 {
	factor := w.power(point, tap, w.Points-w.Outputs)
	for other, p := range winogradPoints[:w.Points-1] {
		if other != point && point < w.Points-1 {
			factor /= winogradPoints[point] - p
		}
	}
	return factor
}

// power returns a point to an exponent. At infinity only the highest exponent counts.
func (w Winograd) power(point, exponent, highest int) float64 {
	if point == w.Points-1 {
		if exponent == highest {
			return 1
		}
		return 0
	}
	result := 1.0
	for range exponent {
		result *= winogradPoints[point]
	}
	return result
}

// Lines is one side of a [Transform]. Line i of repeat j of row r starts at
// Data[Start + i*Stride + j*Step + r*RowStep].
type Lines struct {
	Data                         []float32
	Start, Stride, Step, RowStep int
}

// Transform combines lines of Length elements into others, Repeats times in each of Rows.
type Transform struct {
	From, To              Lines
	Length, Repeats, Rows int

	// If Edge is not 0, the image has only lines First to End: [Winograd.Input]
	// reads the others as zeros, and [Winograd.Output] leaves them out and clamps the rest to Lo..Hi.
	Edge, First, End int
	Lo, Hi           float32
}

// present returns the range of an image's count lines that are in memory.
func (t *Transform) present(count int) (lo, hi int) {
	if t.Edge == 0 {
		return 0, count
	}
	return max(t.First, 0), min(t.End, count)
}

// check panics unless lines lo to hi of one side lie inside its data.
func (t *Transform) check(l *Lines, lo, hi int) {
	end := l.Start + (hi-1)*l.Stride + (t.Repeats-1)*l.Step + (t.Rows-1)*l.RowStep + t.Length
	if lo < hi && (min(l.Stride, l.Step, l.RowStep, l.Start+lo*l.Stride) < 0 || end > len(l.Data)) {
		panic("simd: the lines are outside their data")
	}
}

// Input turns Points lines of an image into one for each point. The caller keeps the work short.
func (w Winograd) Input(t *Transform) {
	lo, hi := t.present(w.Points)
	t.check(&t.From, lo, hi)
	t.check(&t.To, 0, w.Points)
	winogradInput(t, w.Points)
}

// Output turns a line of products for each point into Outputs lines of an image. The caller keeps the work short.
func (w Winograd) Output(t *Transform) {
	lo, hi := t.present(w.Outputs)
	t.check(&t.From, 0, w.Points)
	t.check(&t.To, lo, hi)
	winogradOutput(t, w.Points, w.Outputs)
}

// winogradInputGo weighs the lines by the coefficients of the polynomial that is 0 at every other finite point.
func winogradInputGo(t *Transform, points int) {
	var matrix [maxPoints][maxPoints]float32
	for point := range points {
		row := &matrix[point]
		row[0] = 1
		for other, p := range winogradPoints[:points-1] {
			for i, lower := 0, float32(0); other != point && i < points; i++ {
				row[i], lower = lower-float32(p)*row[i], row[i]
			}
		}
	}
	lo, hi := t.present(points)
	t.apply(&matrix, lo, hi, 0, points, false)
}

func winogradOutputGo(t *Transform, points, outputs int) {
	var matrix [maxPoints][maxPoints]float32
	for output := range outputs {
		for point := range points {
			matrix[output][point] = float32(Winograd{points, outputs}.power(point, output, outputs-1))
		}
	}
	lo, hi := t.present(outputs)
	t.apply(&matrix, 0, points, lo, hi, t.Edge != 0)
}

func (t *Transform) apply(matrix *[maxPoints][maxPoints]float32, inLo, inHi, outLo, outHi int, clamp bool) {
	for n := range t.Rows * t.Repeats {
		line := func(l *Lines, i int) []float32 {
			return l.Data[l.Start+i*l.Stride+n%t.Repeats*l.Step+n/t.Repeats*l.RowStep:][:t.Length]
		}
		for out := outLo; out < outHi; out++ {
			y := line(&t.To, out)
			clear(y)
			for in := inLo; in < inHi; in++ {
				if factor := matrix[out][in]; factor != 0 {
					Axpy(y, factor, line(&t.From, in))
				}
			}
			if clamp {
				Clamp(y, y, t.Lo, t.Hi)
			}
		}
	}
}
