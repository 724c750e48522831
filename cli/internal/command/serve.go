package command

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/otlp"
	"github.com/tenon/tenon/hub"
	"github.com/tenon/tenon/serve"
)

type serveFlags struct {
	openFlags
	address  string
	config   serve.Config
	model    serve.Model // what all models share
	limits   tenon.Limits
	feedback []string
	level    string
	json     bool
	truncate bool
	keyless  bool
}

func serveCommand(extensions []tenon.Extension) *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve [NAME[:VERSION]=]MODEL...",
		Short: "Serve models over HTTP and gRPC, by the Open Inference Protocol or OpenAI's",
		Long: `Serve models over HTTP and gRPC, on one port, by the Open Inference Protocol
(KServe v2).

MODEL is NAME.onnx, NAME/model.onnx or NAME/VERSION/model.onnx; or a folder of
those, such as a Triton repository, whose config.pbtxt files are followed.

MODEL may also be an embedder, a reranker or a generator: a Hugging Face folder,
or hf:OWNER/NAME[@REVISION] to download one. It takes texts, at OpenAI's
/v1/embeddings, /v1/rerank, or /v1/completions and /v1/chat/completions.

A change is taken up once it is known to be whole: a folder renamed or a link
swapped into place, a SHA256SUMS that matches, or SIGHUP. The old model stays
if the new one is bad. An interrupt or SIGTERM stops the server once the
requests in hand are answered.

To listen beyond loopback takes --api-key-file or --allow-unauthenticated.
SIGHUP also reads the keys and the TLS certificate again. Spans go to an
OpenTelemetry collector if OTEL_EXPORTER_OTLP_ENDPOINT is set.`,
		Example: `  tenon serve minilm.onnx
  tenon serve ranker:7=v7.onnx ranker:8=v8.onnx --max-batch 32
  tenon serve models --address :8000 --api-key-file keys.txt --tls-cert cert.pem --tls-key key.pem
  tenon serve hf:sentence-transformers/all-MiniLM-L6-v2
  tenon serve vad.onnx --feedback stateN=state
  curl localhost:8000/v2/models/ranker`,
		Args: needs("model"),
		RunE: flags.run,
	}
	flags.register(cmd, extensions)
	set := cmd.Flags()
	set.StringVar(&flags.address, "address", "127.0.0.1:8000", "the `HOST:PORT` to listen on")
	set.StringVar(&flags.config.APIKeyFile, "api-key-file", "", "a `FILE` with a key on each line, of which requests need one as a Bearer token")
	set.BoolVar(&flags.keyless, "allow-unauthenticated", false, "listen beyond loopback although there are no keys")
	set.StringVar(&flags.config.TLSCertFile, "tls-cert", "", "speak only TLS, with the chain of certificates in this PEM `FILE`")
	set.StringVar(&flags.config.TLSKeyFile, "tls-key", "", "the PEM `FILE` of that certificate's private key")
	set.BoolVar(&flags.config.ModelControl, "model-control", false, "let clients unload and load the models of the files and folders that are served")
	set.Var((*byteSize)(&flags.config.MaxBodyBytes), "max-body", "the largest body of a request, once decompressed (default 64MiB)")
	set.Var((*byteSize)(&flags.config.MaxMemoryBytes), "max-memory", "the most that all requests hold, as bodies, inputs and outputs (default a tenth of memory)")
	set.Var((*byteSize)(&flags.config.MaxModelBytes), "max-model-memory", "the most that all models hold, as weights, runs and sequences (default memory less twice --max-memory)")
	set.Var((*byteSize)(&flags.limits.RunBytes), "max-run-bytes", "the most memory that one run holds (default half of memory)")
	set.Var((*byteSize)(&flags.limits.TensorBytes), "max-tensor-bytes", "the largest value in a run (default half of memory)")
	set.Var((*byteSize)(&flags.limits.WeightBytes), "max-weight-bytes", "the most memory that one model's weights take (default nine tenths of memory)")
	set.IntVar(&flags.limits.Nodes, "max-nodes", 0, "the most nodes in one model (default a million)")
	set.DurationVar(&flags.config.MaxWait, "max-wait", 0, "answer 503 to a request that would wait longer for its turn (default 500ms, or one run if that takes over 2s)")
	set.DurationVar(&flags.config.Timeout, "timeout", time.Minute, "the longest that a request may take")
	set.IntVar(&flags.model.Concurrency, "concurrency", 0, "the most runs of each model at a time (default one for each CPU)")
	set.IntVar(&flags.model.MaxQueue, "max-queue", 0, "the most requests that each model has in hand (default any that --max-wait and --max-memory allow)")
	set.IntVar(&flags.model.MaxBatch, "max-batch", 0, "join waiting requests into runs of up to so many `ROWS` (default off)")
	set.DurationVar(&flags.model.BatchDelay, "batch-delay", 0, "how long a batch waits to fill (default only while all runs are busy)")
	set.StringSliceVar(&flags.feedback, "feedback", nil, "carry an output to an input of a sequence's next request, as `OUTPUT=INPUT`; repeat for more")
	set.IntVar(&flags.model.MaxSequences, "max-sequences", 1024, "the most live sequences of each model")
	set.DurationVar(&flags.model.SequenceIdle, "sequence-idle", time.Minute, "how long a sequence lives without a request")
	set.DurationVar(&flags.model.Poll, "poll", time.Second, "how often to check the files for changes; 0 is never")
	registerVariant(cmd, &flags.model.Text.Variant)
	registerLength(cmd, &flags.model.Text.MaxTokens, &flags.truncate)
	registerPooling(cmd, &flags.model.Text.Pooling, &flags.model.Text.Normalize)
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
	address, err := f.checkedAddress(cmd)
	if err != nil {
		return err
	}
	flushSpans := f.startTracing(cmd.Context())
	defer flushSpans()
	f.model.Options, err = f.modelOptions(cmd.Context())
	if err != nil {
		return err
	}
	f.model.Text.RefuseLong = !f.truncate
	models := make([]serve.Model, len(args))
	for i, arg := range args {
		models[i] = modelOf(arg, f.model)
		if err := fetchModel(cmd, &models[i]); err != nil {
			return err
		}
	}
	hangups := make(chan os.Signal, 1)
	defer close(hangups)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	server, err := serve.New(f.config, models...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	go func() {
		for range hangups {
			if cmd.Context().Err() == nil {
				_ = server.Reload() // it logs its faults
			}
		}
	}()
	return server.Serve(cmd.Context(), listener)
}

// checkedAddress resolves the address once, so that what is checked is what is listened on.
func (f *serveFlags) checkedAddress(cmd *cobra.Command) (*net.TCPAddr, error) {
	// A variable that a script has left empty must not turn a safeguard off.
	for _, name := range []string{"api-key-file", "tls-cert", "tls-key"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return nil, usagef("--%s is empty, want a file", name)
		}
	}
	address, err := net.ResolveTCPAddr("tcp", f.address)
	switch keyed := f.config.APIKeyFile != ""; {
	case err != nil:
		return nil, usagef("--address is %q, want HOST:PORT: %v", f.address, err)
	case address.IP.IsLoopback():
	case !keyed && !f.keyless:
		return nil, usagef("--address %q is beyond loopback, where anyone who reaches it could use the models; "+
			"add --api-key-file FILE, or --allow-unauthenticated if something else guards it", f.address)
	case keyed && f.config.TLSCertFile == "":
		f.config.Logger.Warn("the API keys will cross the network in the clear, unless a proxy adds TLS; see --tls-cert")
	}
	return address, nil
}

// startTracing returns a function that sends the last spans.
func (f *serveFlags) startTracing(ctx context.Context) (flush func()) {
	provider, err := otlp.FromEnvironment(ctx, f.config.Logger)
	if err != nil { // the variables are often set for a whole cluster, and no reason not to serve
		f.config.Logger.Error("tracing is off", "error", err)
	}
	if provider == nil {
		return func() {}
	}
	f.config.TracerProvider = provider
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			f.config.Logger.Warn("the last spans were not sent", "error", err)
		}
	}
}

func (f *serveFlags) modelOptions(ctx context.Context) ([]tenon.Option, error) {
	feedback := map[string]string{}
	for _, pair := range f.feedback {
		output, input, _ := strings.Cut(pair, "=")
		if output == "" || input == "" || feedback[output] != "" {
			return nil, usagef("--feedback is %q, want OUTPUT=INPUT, and each output once", pair)
		}
		feedback[output] = input
	}
	if f.limits.Nodes < 0 {
		return nil, usagef("--max-nodes is %d, want 1 or more", f.limits.Nodes)
	}
	options, err := f.options()
	return append(options, tenon.Limit(f.limits), tenon.Feedback(feedback), tenon.OpenContext(ctx)), err
}

// modelOf returns a copy of m with the path that an argument gives, and its name and version if it has a label.
func modelOf(arg string, m serve.Model) serve.Model {
	m.Path = arg
	_, err := os.Stat(arg)
	if label, file, labelled := strings.Cut(arg, "="); err != nil && labelled {
		m.Name, m.Version, _ = strings.Cut(label, ":")
		m.Path = file
	}
	return m
}

// fetchModel gets a model that is written hf:OWNER/NAME, and calls it NAME unless it has a label.
func fetchModel(cmd *cobra.Command, m *serve.Model) (err error) {
	if reference, remote := strings.CutPrefix(m.Path, hubPrefix); remote {
		repository, _, _ := strings.Cut(reference, "@")
		m.Name = cmp.Or(m.Name, path.Base(repository))
	}
	m.Path, err = folderOf(cmd, m.Path, hub.Variant(m.Text.Variant))
	return err
}
