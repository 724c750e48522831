package command

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/serve"
)

type serveFlags struct {
	openFlags
	address string
	config  serve.Config
	model   serve.Model // what all models share
	level   string
	json    bool
}

func serveCommand(extensions []tenon.Extension) *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve [NAME[:VERSION]=]MODEL...",
		Short: "Serve models over HTTP, by the Open Inference Protocol",
		Long: `Serve models over HTTP, by the Open Inference Protocol (KServe v2).

MODEL is NAME.onnx, NAME/model.onnx or, as Triton lays them out,
NAME/VERSION/model.onnx with a number for the version; or a folder of those.

A file that changes is loaded again, and the old model stays if the new one is
bad. An interrupt or SIGTERM stops the server once the requests in hand are
answered. There is no authentication or TLS.`,
		Example: `  tenon serve minilm.onnx
  tenon serve ranker:7=v7.onnx ranker:8=v8.onnx --address :8000 --max-batch 32
  curl localhost:8000/v2/models/ranker`,
		Args: needs("model"),
		RunE: flags.run,
	}
	flags.register(cmd, extensions)
	set := cmd.Flags()
	set.StringVar(&flags.address, "address", "127.0.0.1:8000", "the `HOST:PORT` to listen on")
	set.Var((*byteSize)(&flags.config.MaxBodyBytes), "max-body", "the largest body of a request, once decompressed (default 64MiB)")
	set.DurationVar(&flags.config.Timeout, "timeout", time.Minute, "the longest that a request may take")
	set.IntVar(&flags.model.Concurrency, "concurrency", 0, "the most runs of each model at a time (default one for each CPU)")
	set.IntVar(&flags.model.MaxQueue, "max-queue", 256, "the most requests that each model has in hand")
	set.IntVar(&flags.model.MaxBatch, "max-batch", 0, "join waiting requests into runs of up to so many `ROWS` (default off)")
	set.DurationVar(&flags.model.BatchDelay, "batch-delay", 0, "how long a batch waits to fill (default only while all runs are busy)")
	set.DurationVar(&flags.model.Poll, "poll", time.Second, "how often to check the files for changes; 0 is never")
	set.StringVar(&flags.level, "log-level", "info", "debug, which shows every inference, info, warn or error")
	set.BoolVar(&flags.json, "log-json", false, "write the log as JSON")
	complete(cmd, "log-level", "debug", "info", "warn", "error")
	return cmd
}

func (f *serveFlags) run(cmd *cobra.Command, args []string) (err error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.level)) != nil {
		return usagef("--log-level is %q, want debug, info, warn or error", f.level)
	}
	f.config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
	if f.json {
		f.config.Logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
	}
	if f.model.Options, err = f.options(); err != nil {
		return err
	}
	var models []serve.Model
	for _, arg := range args {
		found, err := findModels(arg, f.model)
		if err != nil {
			return err
		}
		models = append(models, found...)
	}
	server, err := serve.New(f.config, models...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	listener, err := net.Listen("tcp", f.address)
	if err != nil {
		return err
	}
	return server.Serve(cmd.Context(), listener)
}

// findModels returns copies of m with the names, versions and paths that an argument stands for.
func findModels(arg string, m serve.Model) ([]serve.Model, error) {
	info, err := os.Stat(arg)
	if label, file, labelled := strings.Cut(arg, "="); err != nil && labelled {
		m.Name, m.Version, _ = strings.Cut(label, ":")
		m.Path = file
		return []serve.Model{m}, nil
	}
	if err != nil {
		return nil, err
	}
	files := []string{arg}
	if info.IsDir() {
		files = nil
		for _, pattern := range []string{"*.onnx", "*/model.onnx", "*/[0-9]*/model.onnx"} {
			found, _ := fs.Glob(os.DirFS(arg), pattern) // the patterns are valid
			for _, file := range found {
				if !strings.Contains("/"+file, "/.") { // Kubernetes keeps a volume's real files in hidden folders
					files = append(files, file)
				}
			}
		}
	}
	if files == nil {
		return nil, fmt.Errorf("the folder %s has no NAME.onnx, NAME/model.onnx or NAME/VERSION/model.onnx", arg)
	}
	var models []serve.Model
	for _, file := range files {
		m.Path = arg
		if info.IsDir() {
			m.Path = filepath.Join(arg, filepath.FromSlash(file))
		}
		if m.Name, m.Version, err = nameOf(m.Path); err != nil {
			return nil, err
		}
		models = append(models, m)
	}
	return models, nil
}

// nameOf reads NAME.onnx, NAME/model.onnx or NAME/NUMBER/model.onnx.
func nameOf(file string) (name, version string, err error) {
	if base := filepath.Base(file); base != "model.onnx" {
		return strings.TrimSuffix(base, filepath.Ext(base)), "", nil
	}
	folder, err := filepath.Abs(filepath.Dir(file))
	if name = filepath.Base(folder); strings.Trim(name, "0123456789") == "" {
		return filepath.Base(filepath.Dir(folder)), name, err
	}
	return name, "", err
}
