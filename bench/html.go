package bench

import (
	_ "embed" // for the page's template
	"html/template"
	"io"
	"slices"
)

//go:embed report.html
var pageTemplate string

type chart struct {
	Title string
	Bars  []bar
}

// bar is a row, with its times as percentages of the longest in its chart.
type bar struct {
	Cells            []string
	Kernel, Overhead float64
}

func (r *Report) charts() (charts []chart) {
	longest := map[string]float64{}
	for _, row := range r.Rows {
		longest[row.Case] = max(longest[row.Case], float64(row.Median+row.Casts+row.Layout))
	}
	for _, row := range r.Rows {
		at := slices.IndexFunc(charts, func(c chart) bool { return c.Title == row.Case })
		if at < 0 {
			at, charts = len(charts), append(charts, chart{Title: row.Case})
		}
		scale := 100 / longest[row.Case]
		charts[at].Bars = append(charts[at].Bars, bar{row.cells(), scale * float64(row.Median), scale * float64(row.Casts+row.Layout)})
	}
	return charts
}

func (r *Report) writeHTML(w io.Writer) error {
	page, err := template.New("report").Parse(pageTemplate)
	if err != nil {
		return err
	}
	return page.Execute(w, map[string]any{"Summary": r.summary(), "Columns": columns, "Charts": r.charts(), "Skipped": r.Skipped})
}
