//go:build unix

package tokenizer_test

import (
	"encoding/json"
	"flag"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/tenon/tenon/text/tokenizer"
)

var (
	rateTokenizer = flag.String("tokenizer", "", "the tokenizer.json for BenchmarkEncode")
	rateTexts     = flag.String("texts", "", "a file with a JSON list of texts for BenchmarkEncode")
)

// BenchmarkEncode is Tenon's side of scripts/race_tokenizers.py. It counts CPU time, the collector's too,
// which other work on the machine disturbs less than it does the clock.
func BenchmarkEncode(b *testing.B) {
	if *rateTokenizer == "" || *rateTexts == "" {
		b.Skip("needs -tokenizer and -texts")
	}
	tok, err := tokenizer.Open(*rateTokenizer)
	if err != nil {
		b.Fatal(err)
	}
	data, err := os.ReadFile(*rateTexts)
	if err != nil {
		b.Fatal(err)
	}
	var texts []string
	if err := json.Unmarshal(data, &texts); err != nil {
		b.Fatal(err)
	}
	tokens := 0
	start := cpuTime(b)
	for b.Loop() {
		for _, text := range texts {
			e, err := tok.Encode(text, tokenizer.Options{})
			if err != nil {
				b.Fatal(err)
			}
			tokens += len(e.IDs)
		}
	}
	b.ReportMetric(float64(cpuTime(b)-start)/float64(b.N), "cpu-ns/op")
	b.ReportMetric(float64(tokens)/float64(b.N), "tokens/op")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
