package main

import (
	"encoding/xml"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var results = []result{
	{name: "a<b", run: figures{4e-6, 16e-6}, ratio: 0.25, first: figures{0.5, 2}, peak: figures{1 << 20, 1 << 30}},
	{name: "slow", ratio: 2.25, first: figures{1, 1}, peak: figures{4, 1}},
}

func TestRows(t *testing.T) {
	const want = "| a<b | 0.00400 | 0.0160 | **0.25** | 500 | 2000 | 0.25 | 1.00 | 1024 | 0.00 |\n" +
		"| geometric mean of 2 | | | **0.75** | | | 0.50 | | | 0.06 |\n"
	if diff := cmp.Diff(want, results[0].row()+meanRow(results)); diff != "" {
		t.Error(diff)
	}
}

func TestRatiosAreAgainstTheBetterRivalThatRan(t *testing.T) {
	r := result{name: "m", run: figures{1, 4, 2}, ratio: 0.5, first: figures{1, 0, 4}, peak: figures{1 << 20, 2 << 20, 8 << 20}}
	const want = "| model | run, ms | ORT | OpenVINO | ratio | first result, ms | ORT | OpenVINO | ratio | peak memory, MiB | ORT | OpenVINO | ratio |\n" +
		"|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n" +
		"| m | 1000 | 4000 | 2000 | **0.50** | 1000 | - | 4000 | 0.25 | 1.00 | 2.00 | 8.00 | 0.50 |\n" +
		"| geometric mean of 1 | | | | **0.50** | | | | 0.25 | | | | 0.50 |\n"
	if diff := cmp.Diff(want, tableHead([]string{runtimeORT, runtimeOpenVINO})+r.row()+meanRow([]result{r})); diff != "" {
		t.Error(diff)
	}
}

func TestChartScalesItsBars(t *testing.T) {
	var svg struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal(drawChart(runtimeORT, "R&D", results), &svg); err != nil {
		t.Fatal(err)
	}
	if bars := svg.Rects[1:]; len(bars) != 2 || bars[0].Width != "61.1" || bars[1].Width != "550.0" {
		t.Errorf("got bars %v, want 61.1 and 550.0 wide", bars)
	}
}
