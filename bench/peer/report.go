package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// opponent names what the ratios are against.
func opponent(rivals []string) string {
	if len(rivals) > 1 {
		return "the better rival"
	}
	return rivals[0]
}

func tableHead(rivals []string) string {
	columns := strings.Replace(strings.Join(rivals, " | "), runtimeORT, "ORT", 1) + " | ratio"
	return fmt.Sprintf("| model | run, ms | %s | first result, ms | %[1]s | peak memory, MiB | %[1]s |\n|---|%s\n",
		columns, strings.Repeat("--:|", 3*(len(rivals)+2)))
}

func (r result) row() string {
	const ms, mib = 1e3, 1.0 / (1 << 20)
	return fmt.Sprintf("| %s | %s | **%.2f** | %s | %.2f | %s | %.2f |\n",
		r.name, r.run.cells(ms), r.ratio, r.first.cells(ms), r.first.ratio(), r.peak.cells(mib), r.peak.ratio())
}

func (f figures) cells(scale float64) string {
	cells := slices.Repeat([]string{"-"}, len(f))
	for i, x := range f {
		if x > 0 {
			cells[i] = figure(x * scale)
		}
	}
	return strings.Join(cells, " | ")
}

// figure gives a positive number to at least three digits, with no exponent.
func figure(x float64) string {
	return fmt.Sprintf("%.*f", max(0, 2-int(math.Floor(math.Log10(x)))), x)
}

func meanRow(results []result) string {
	run, first, peak, share := 1.0, 1.0, 1.0, 1/float64(len(results))
	for _, r := range results {
		run *= math.Pow(r.ratio, share)
		first *= math.Pow(r.first.ratio(), share)
		peak *= math.Pow(r.peak.ratio(), share)
	}
	gap := strings.Repeat("| ", len(results[0].run))
	return fmt.Sprintf("| geometric mean of %d %s| **%.2f** %s| %.2f %s| %.2f |\n", len(results), gap, run, gap, first, gap, peak)
}

// drawChart returns an SVG with a bar for each run time ratio, and a line at 1.
func drawChart(against, caption string, results []result) []byte {
	const width, left, right, top, pitch = 760, 160, 50, 76, 24
	longest := 1.1
	for _, r := range results {
		longest = max(longest, r.ratio)
	}
	unit, bottom := (width-left-right)/longest, top+pitch*len(results)
	var svg bytes.Buffer
	line := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	line(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#222">`, width, bottom+12)
	line(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	line(`<text x="12" y="22" font-size="15" font-weight="bold">Tenon's run time over %s's (shorter is faster)</text>`, against)
	line(`<text x="12" y="42" fill="#666">%s</text>`, html.EscapeString(caption))
	line(`<text x="%.1f" y="%d" text-anchor="middle" fill="#666">%s</text>`, left+unit, top-10, against)
	line(`<path d="M%.1f %dV%d" stroke="#666" stroke-dasharray="4 3"/>`, left+unit, top-4, bottom)
	for i, r := range results {
		y, length, colour := top+pitch*i, unit*r.ratio, "#2a6fb0"
		if r.ratio > 1 {
			colour = "#d1622b"
		}
		line(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+14, html.EscapeString(r.name))
		line(`<rect x="%d" y="%d" width="%.1f" height="18" fill="%s"/>`, left, y, length, colour)
		line(`<text x="%.1f" y="%d" stroke="#fff" stroke-width="4" paint-order="stroke">%.2f</text>`, left+length+6, y+14, r.ratio)
	}
	line(`</svg>`)
	return svg.Bytes()
}
