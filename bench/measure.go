package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/pool/clock"
)

const (
	// Each variant gets this many rounds, each of which starts with a run that only warms the caches.
	rounds = 5
	// maxRuns bounds the samples of a round.
	maxRuns = 2000
)

// Kernels measures each variant of each case.
func Kernels(ctx context.Context, cases []Case, options Options) (*Report, error) {
	options, _, err := options.settled()
	if err != nil {
		return nil, err
	}
	report := newReport(options.Threads, "the result in float64")
	for i, c := range cases {
		variants, skipped, err := Variants(ctx, c, options)
		if err != nil {
			return nil, err
		}
		samples := make([][roles][]time.Duration, len(variants))
		err = interleave(ctx, variants, options.Time, func(round int) { options.Progress(i*rounds+round, len(cases)*rounds) },
			func(at int, _ time.Duration) {
				var spent [roles]time.Duration
				for _, e := range variants[at].events {
					spent[roleOf(e, variants[at].row.tested)] += e.Duration
				}
				for r, d := range spent {
					samples[at][r] = append(samples[at][r], d)
				}
			})
		if err != nil {
			return nil, fmt.Errorf("%v: %w", c, err)
		}
		for at, v := range variants {
			v.row.Casts, v.row.Layout = quantile(samples[at][casts], 2), quantile(samples[at][laysOut], 2)
			report.add(v.row, samples[at][computes])
		}
		report.Skipped = append(report.Skipped, skipped...)
	}
	if len(report.Rows) == 0 {
		return nil, nothingMeasured(report.Skipped)
	}
	return report, nil
}

func nothingMeasured(skipped []string) error {
	return fmt.Errorf("nothing could be measured:\n%s", strings.Join(skipped, "\n"))
}

// interleave gives the variants rounds, records each run, and closes them.
func interleave(ctx context.Context, variants []*Variant, each time.Duration, progress func(rounds int), record func(variant int, whole time.Duration)) error {
	defer closeAll(variants)
	for round := range rounds {
		for at, v := range variants {
			begin := clock.Now()
			for run := 0; run < 2 || run < maxRuns && clock.Since(begin) < each/rounds; run++ {
				start := clock.Now()
				if err := v.Run(ctx); err != nil {
					return err
				}
				if run > 0 {
					record(at, clock.Since(start))
				}
			}
		}
		progress(round + 1)
	}
	return nil
}

func closeAll(variants []*Variant) {
	for _, v := range variants {
		v.Close()
	}
}

// quantile returns the first, second or third quartile. It sorts the samples.
func quantile(samples []time.Duration, quarters int) time.Duration {
	slices.Sort(samples)
	return samples[(len(samples)-1)*quarters/4]
}

func shapesOf(e backend.Event) string {
	var parts []string
	for _, in := range e.In[:min(len(e.In), 2)] {
		if in.Sized() {
			parts = append(parts, dimsText(in.Dims()))
		}
	}
	return strings.Join(parts, ",")
}
