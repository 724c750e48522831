// Command training compares Tenon's training with PyTorch's: the gradients, the
// losses of AdamW, the model that is saved, and the time and memory of a step.
package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/bench/peer/internal/rival"
)

//go:embed pytorch.py
var script string

type settings struct {
	python, folder         string
	threads, steps, rounds int
}

func main() {
	s := settings{}
	command := &cobra.Command{
		Use:          "training [MODEL...]",
		Short:        "Compare training with PyTorch's on mlp, resnet50 and minilm",
		Long:         "Compare training with PyTorch's. The models are mlp, resnet50 and minilm, and if they are named resnet50_batch_statistics and resnet50_smooth.",
		Args:         cobra.ArbitraryArgs,
		SilenceUsage: true,
		RunE:         func(c *cobra.Command, models []string) error { return s.compare(c.Context(), models) },
	}
	command.CompletionOptions.DisableDefaultCmd = true
	flags := command.Flags()
	flags.StringVar(&s.python, "python", "python3", "a Python that has torch, onnx and onnxruntime")
	flags.StringVar(&s.folder, "folder", "", "keep PyTorch's models and results here, and use them again")
	flags.IntVar(&s.threads, "threads", runtime.GOMAXPROCS(0), "the threads that each has")
	flags.IntVar(&s.steps, "steps", 50, "the steps of AdamW to compare; 0 only times")
	flags.IntVar(&s.rounds, "rounds", 7, "the turns that each is timed for; 0 only checks")
	command.AddCommand(&cobra.Command{
		Use: "serve FOLDER", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error { return serve(c.Context(), args[0]) },
	})
	if command.Execute() != nil {
		os.Exit(1)
	}
}

func (s settings) compare(ctx context.Context, models []string) (err error) {
	if s.threads < 1 || s.steps < 0 || s.rounds < 0 {
		return fmt.Errorf("got %d threads, %d steps and %d rounds, want at least 1, 0 and 0", s.threads, s.steps, s.rounds)
	}
	if len(models) == 0 {
		models = []string{"mlp", "resnet50", "minilm"}
	}
	if s.folder == "" {
		s.folder, err = os.MkdirTemp("", "tenon-training")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(s.folder)) }()
	}
	runtime.GOMAXPROCS(s.threads)
	fmt.Printf("%s; threads: %d\n", rival.Processor(), s.threads)
	for _, model := range models {
		fmt.Printf("\n%s\n", model)
		err = errors.Join(err, s.compareModel(ctx, model))
	}
	return err
}

func (s settings) compareModel(ctx context.Context, model string) (err error) {
	folder := filepath.Join(s.folder, model)
	r, err := readRecord(folder)
	if err != nil || len(r.losses) < s.steps {
		if err := s.pytorch(ctx, "record", model).Run(); err != nil {
			return fmt.Errorf("recording %s in PyTorch: %w", model, err)
		}
		r, err = readRecord(folder)
		if err != nil {
			return err
		}
	}
	if s.steps > 0 {
		err = errors.Join(r.checkGradients(ctx), r.checkTraining(ctx, s.steps, s.pytorch(ctx, "verify", model)))
	}
	if s.rounds > 0 {
		err = errors.Join(err, s.race(ctx, model))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", model, err)
	}
	return nil
}

func (s settings) pytorch(ctx context.Context, verb, model string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.python, "-c", script, verb, filepath.Join(s.folder, model), model, strconv.Itoa(s.threads), strconv.Itoa(s.steps))
	cmd.Stderr = os.Stderr
	return cmd
}
