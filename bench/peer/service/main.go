// Service loads several models in one process, calls them from many goroutines, and
// compares Tenon with ONNX Runtime in throughput, latency and what the load does to the rest of the process.
//
//	go -C bench/peer run ./service [flags] MODEL...
//
// A MODEL is a model's file, a case's folder, or the name of a case in the cache.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/tenon/tenon/bench/peer/internal/ort"
)

func main() {
	library := flag.String("library", ort.DefaultLibrary(), "ONNX Runtime's shared library")
	threads := flag.Int("ort-threads", 1, "the threads in each of ONNX Runtime's sessions")
	callers := flag.Int("callers", 32, "the goroutines that call at once")
	rounds := flag.Int("rounds", 3, "the turns that each runtime gets")
	length := flag.Duration("turn", 4*time.Second, "the length of a turn")
	mixed := flag.Bool("mixed", false, "each caller takes the models in turn, and does not keep to one")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() == 0 || *callers < flag.NArg() || *rounds < 1 {
		flag.Usage()
		log.Fatal("want one model or more, a caller for each, and a round")
	}
	version, err := ort.Load(*library)
	if err != nil {
		log.Fatal(err)
	}
	var sides [2]side
	for _, name := range flag.Args() {
		if err := addModel(&sides, name, *callers, *threads); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
	}
	for range *rounds {
		if err := errors.Join(sides[0].turn(*length, *mixed), sides[1].turn(*length, *mixed)); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("ONNX Runtime %s; cores: %d, callers: %d\n\n", version, runtime.GOMAXPROCS(0), *callers)
	report(flag.Args(), &sides[0], &sides[1])
}

func report(names []string, ours, theirs *side) {
	fmt.Println("| figure | Tenon | ONNX Runtime | ratio |\n|---|--:|--:|--:|")
	row := func(name string, figure func(*side) float64) float64 {
		a, b := figure(ours), figure(theirs)
		fmt.Printf("| %s | %.4g | %.4g | %.2f |\n", name, a, b, a/b)
		return a / b
	}
	product := 1.0
	for i, name := range names {
		product *= row(name+", runs a second", func(s *side) float64 { return s.models[i].runs / s.counted.Seconds() })
		row(name+", p99 in ms", func(s *side) float64 { return quantile(s.models[i].latencies, 0.99) })
	}
	fmt.Printf("| throughput, geometric mean | | | %.2f |\n", math.Pow(product, 1/float64(len(names))))
	row("a timer's lateness, median in ms", func(s *side) float64 { return quantile(s.lateness, 0.5) })
	row("a timer's lateness, p99 in ms", func(s *side) float64 { return quantile(s.lateness, 0.99) })
	row("a pipe's reader, median in ms", func(s *side) float64 { return quantile(s.echoes, 0.5) })
	row("a pipe's reader, p99 in ms", func(s *side) float64 { return quantile(s.echoes, 0.99) })
	row("collector's pauses, median in ms", func(s *side) float64 { return quantile(s.pauses, 0.5) })
	row("collector's pauses, longest in ms", func(s *side) float64 { return quantile(s.pauses, 1) })
	row("cores in use", func(s *side) float64 { return s.busy.Seconds() / s.wall.Seconds() })
}

// quantile returns milliseconds, or NaN if there are no samples.
func quantile(samples []time.Duration, q float64) float64 {
	if len(samples) == 0 {
		return math.NaN()
	}
	slices.Sort(samples)
	return samples[int(math.Ceil(q*float64(len(samples))))-1].Seconds() * 1e3
}
