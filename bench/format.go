package bench

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// Format is a way to write a [Report].
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
	CSV   Format = "csv"
	Go    Format = "go"   // that of go test -bench, which benchstat reads
	HTML  Format = "html" // one page with charts, which loads nothing
)

// Formats lists the formats.
func Formats() []Format { return []Format{Table, JSON, CSV, Go, HTML} }

// Write writes the report in a format.
func (r *Report) Write(w io.Writer, format Format) error {
	switch format {
	case Table:
		return r.writeTable(w)
	case JSON:
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r)
	case CSV:
		return r.writeCSV(w)
	case Go:
		return r.writeGo(w)
	case HTML:
		return r.writeHTML(w)
	}
	return fmt.Errorf("the format is %q, want one of %v", format, Formats())
}

func (r *Report) summary() string {
	return fmt.Sprintf("%s, threads: %d; float32 peak %.0f GFLOP/s; memory %.1f GB/s; errors are against %s; * is not the default kernel",
		r.Level, r.Threads, r.GFLOPS, r.GBPS, r.Reference)
}

var columns = []string{"dtype", "kernel", "median", "spread", "GFLOP/s", "GB/s", "of limit", "error", "casts", "layout"}

// cells gives a row's columns for people.
func (r *Row) cells() []string {
	kernel, fault, casts, layout := strings.TrimSpace(r.Backend+" "+r.Kernel), "-", "native", "-"
	if !r.Default {
		kernel += " *"
	}
	if len(r.Steps) > 1 {
		kernel += " (steps: " + r.stepsText() + ")"
	}
	if r.Error != nil {
		fault = fmt.Sprintf("%.1e", *r.Error)
	}
	if !r.Native {
		casts = durationText(r.Casts)
	}
	if r.Layout > 0 {
		layout = durationText(r.Layout)
	}
	share := "-"
	if r.Share > 0 {
		share = fmt.Sprintf("%.0f%%", 100*r.Share)
	}
	return []string{
		r.DType, kernel, durationText(r.Median), fmt.Sprintf("±%.0f%%", 100*r.Spread),
		fmt.Sprintf("%.1f", r.GFLOPS), fmt.Sprintf("%.1f", r.GBPS), share, fault, casts, layout,
	}
}

// durationText gives three digits.
func durationText(d time.Duration) string {
	unit := time.Duration(1)
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}

// printable keeps a name from a model's file from steering a terminal or breaking a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

func (r *Report) writeTable(w io.Writer) error {
	lines := []string{r.summary(), "", "case\t" + strings.Join(columns, "\t")}
	for _, row := range r.Rows {
		lines = append(lines, printable(row.Case)+"\t"+strings.Join(row.cells(), "\t"))
	}
	for _, reason := range r.Skipped {
		lines = append(lines, "skipped "+printable(reason))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, strings.Join(lines, "\n")+"\n"); err != nil {
		return err
	}
	return table.Flush()
}

func (r *Report) writeCSV(w io.Writer) error {
	records := [][]string{strings.Fields("case dtype backend operator kernel default native runs median_ns spread casts_ns layout_ns gflops gbps share_of_limit error steps_by_backend")}
	number := func(v float64) string { return strconv.FormatFloat(v, 'g', 5, 64) }
	for _, row := range r.Rows {
		fault := ""
		if row.Error != nil {
			fault = number(*row.Error)
		}
		records = append(records, []string{
			inert(row.Case), row.DType, inert(row.Backend), row.Operator, inert(row.Kernel), fmt.Sprint(row.Default), fmt.Sprint(row.Native),
			fmt.Sprint(row.Runs), fmt.Sprint(int64(row.Median)), number(row.Spread), fmt.Sprint(int64(row.Casts)), fmt.Sprint(int64(row.Layout)),
			number(row.GFLOPS), number(row.GBPS), number(row.Share), fault, inert(row.stepsText()),
		})
	}
	return csv.NewWriter(w).WriteAll(records)
}

// inert keeps a spreadsheet from reading a name as a formula.
func inert(text string) string {
	if strings.IndexAny(text, "=+-@\t\r") == 0 {
		return "'" + text
	}
	return text
}

func (r *Report) writeGo(w io.Writer) error {
	text := fmt.Sprintf("goos: %s\ngoarch: %s\nsimd: %s\n", runtime.GOOS, runtime.GOARCH, r.Level)
	for _, row := range r.Rows {
		text += fmt.Sprintf("BenchmarkTenon/%s-%d\t%d\t%d ns/op\t%.2f GFLOP/s\t%.2f GB/s\n",
			printable(row.name()), r.Threads, row.Runs, row.Median, row.GFLOPS, row.GBPS)
	}
	_, err := io.WriteString(w, text)
	return err
}
