package command

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/digits"
	"github.com/tenon/tenon/internal/batch"
	"github.com/tenon/tenon/internal/npy"
	"github.com/tenon/tenon/internal/pool/clock"
	"github.com/tenon/tenon/tensor"
)

const (
	digitSide    = 16
	digitsPerRow = 4
)

func demoCommand() *cobra.Command {
	var folder string
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Read a few digits with a small built-in convolutional model",
		Example: "  tenon demo\n  tenon demo --save .",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if folder != "" {
				return saveDemo(cmd.OutOrStdout(), folder)
			}
			return demo(cmd.Context(), cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&folder, "save", "", "write the model and some inputs into `DIR`, to try the other commands on")
	return cmd
}

func demo(ctx context.Context, w io.Writer) error {
	samples, err := npy.Decode(digits.Samples)
	if err != nil {
		return err
	}
	start := clock.Now()
	model, err := tenon.OpenBytes(digits.Model)
	if err != nil {
		return err
	}
	defer model.Close()
	opening := clock.Since(start)

	var cards [][]string
	for i := range samples.Dims()[0] {
		image := batch.Rows(samples, i, i+1)
		start := clock.Now()
		out, err := model.Run(ctx, tenon.Values{"image": image})
		if err != nil {
			return err
		}
		took := clock.Since(start)
		p := out["probabilities"].(*tensor.Tensor).Floats()
		best := slices.Max(p)
		answer := fmt.Sprintf("  reads %d (%.0f%%)", slices.Index(p, best), 100*best)
		cards = append(cards, append(picture(image.Floats()), answer, "  in "+duration(took)))
	}

	fmt.Fprintf(w, "Opened a convolutional network of %d KB in %s.\n", len(digits.Model)/1000, duration(opening))
	fmt.Fprintf(w, "It was %s.\n", model.Metadata().Properties["training"])
	for row := range slices.Chunk(cards, digitsPerRow) {
		fmt.Fprintln(w)
		printSideBySide(w, row)
	}
	fmt.Fprintln(w, "\nNext: tenon demo --save . gives you this model to try; tenon help run shows how to run your own.")
	return nil
}

// picture draws an image with two pixels to a character.
func picture(image []float64) (lines []string) {
	ink := func(x float64) int { return min(max(int(x+0.5), 0), 1) }
	for rows := range slices.Chunk(image, 2*digitSide) {
		line := make([]rune, digitSide)
		for x := range line {
			line[x] = []rune(" ▀▄█")[ink(rows[x])+2*ink(rows[digitSide+x])]
		}
		lines = append(lines, string(line))
	}
	return lines
}

func printSideBySide(w io.Writer, cards [][]string) {
	for y := range cards[0] {
		var line strings.Builder
		for _, card := range cards {
			fmt.Fprintf(&line, "%-*s", digitSide+3, card[y])
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
}
