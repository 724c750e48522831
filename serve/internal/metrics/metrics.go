// Package metrics keeps numbers and writes them in Prometheus's text format, version 0.0.4.
// The official client would add half a dozen modules to the go.sum of everyone who uses the root package.
package metrics

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// ContentType is that of the text format.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Labels is a list of labels, as it is written.
type Labels string

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// With returns l with one more label.
func (l Labels) With(name, value string) Labels {
	if l != "" {
		l += ","
	}
	return l + Labels(name+`="`+escaper.Replace(value)+`"`)
}

// Family is a metric, with a series for each list of labels. It is safe for concurrent use.
type Family struct {
	name, kind, help string
	bounds           []float64 // of a histogram's buckets

	mutex  sync.Mutex
	series map[Labels]*series
}

type series struct {
	sum     float64
	buckets []uint64 // not cumulative
}

// Counter returns a family of numbers that only grow.
func Counter(name, help string) *Family { return &Family{name: name, kind: "counter", help: help} }

// Gauge returns a family of numbers that rise and fall.
func Gauge(name, help string) *Family { return &Family{name: name, kind: "gauge", help: help} }

// Histogram returns a family that counts what is added to it, in buckets with these ascending upper bounds.
func Histogram(name, help string, bounds ...float64) *Family {
	return &Family{name: name, kind: "histogram", help: help, bounds: slices.Concat(bounds, []float64{math.Inf(1)})}
}

// Add adds to a counter or gauge, or makes an observation in a histogram.
func (f *Family) Add(labels Labels, x float64) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	s := f.series[labels]
	if s == nil {
		if f.series == nil {
			f.series = map[Labels]*series{}
		}
		s = &series{buckets: make([]uint64, len(f.bounds))}
		f.series[labels] = s
	}
	s.sum += x
	if i, _ := slices.BinarySearch(f.bounds, x); i < len(s.buckets) {
		s.buckets[i]++
	}
}

// AppendTo writes the family.
func (f *Family) AppendTo(text []byte) []byte {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	text = fmt.Appendf(text, "# HELP %s %s\n# TYPE %s %s\n", f.name, f.help, f.name, f.kind)
	for _, labels := range slices.Sorted(maps.Keys(f.series)) {
		s := f.series[labels]
		if f.bounds == nil {
			text = fmt.Appendf(text, "%s{%s} %v\n", f.name, labels, s.sum)
			continue
		}
		var count uint64
		for i, bound := range f.bounds {
			count += s.buckets[i]
			text = fmt.Appendf(text, "%s_bucket{%s} %d\n", f.name, labels.With("le", strconv.FormatFloat(bound, 'g', -1, 64)), count)
		}
		text = fmt.Appendf(text, "%s_sum{%s} %v\n%s_count{%s} %d\n", f.name, labels, s.sum, f.name, labels, count)
	}
	return text
}
