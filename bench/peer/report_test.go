package main

import (
	"encoding/xml"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var results = []result{
	{name: "a<b", run: pair{4e-6, 16e-6}, ratio: 0.25, first: pair{0.5, 2}, peak: pair{1 << 20, 1 << 30}},
	{name: "slow", ratio: 2.25, first: pair{1, 1}, peak: pair{4, 1}},
}

func TestRows(t *testing.T) {
	const want = "| a<b | 0.00400 | 0.0160 | **0.25** | 500 | 2000 | 0.25 | 1.00 | 1024 | 0.00 |\n" +
		"| geometric mean of 2 | | | **0.75** | | | 0.50 | | | 0.06 |\n"
	if diff := cmp.Diff(want, results[0].row()+meanRow(results)); diff != "" {
		t.Error(diff)
	}
}

func TestChartScalesItsBars(t *testing.T) {
	var svg struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal(drawChart("R&D", results), &svg); err != nil {
		t.Fatal(err)
	}
	if bars := svg.Rects[1:]; len(bars) != 2 || bars[0].Width != "61.1" || bars[1].Width != "550.0" {
		t.Errorf("got bars %v, want 61.1 and 550.0 wide", bars)
	}
}
