// Package serve answers the Open Inference Protocol (KServe v2) over HTTP and gRPC, with Triton's extensions
// for binary tensors, sequences, configs, statistics and the repository. For a folder in the Hugging Face
// layout, it also answers OpenAI's routes for embeddings and completions, and /v1/rerank.
//
//	server, err := serve.New(serve.Config{}, serve.Model{Name: "minilm", Path: "minilm.onnx"})
//	defer server.Close()
//	mux.Handle("/", server) // or server.Serve(ctx, listener)
//
// A [Server] answers anyone, unless its [Config] names a file of API keys.
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/serve/internal/access"
	"github.com/tenon/tenon/serve/internal/budget"
	"github.com/tenon/tenon/serve/internal/queue"
)

const modulePath = "github.com/tenon/tenon"

// Config holds what a server's models share. A field that is zero has its default.
type Config struct {
	// MaxBodyBytes limits a request's body, both before and after decompression. The default is 64 MiB.
	MaxBodyBytes int64
	// MaxMemoryBytes limits what all requests in hand hold: their bodies, inputs and outputs. The default is
	// a tenth of the machine's or the container's memory, or room for one body if MaxBodyBytes is set and needs more.
	MaxMemoryBytes int64
	// MaxModelBytes limits what all models hold: their weights, runs and sequences. A run waits for room.
	// The default is the memory less twice MaxMemoryBytes, and at least half of it. It is a [tenon.Budget].
	MaxModelBytes int64
	// MaxWait is the longest wait for its turn that a request is accepted with; past it the answer is 503 at once.
	// The default is 500 ms, or the length of one run for a model whose runs take over 2 s.
	MaxWait time.Duration
	// Timeout limits the time to read, queue and run a request, and again to send its response. The default is a minute.
	Timeout time.Duration
	// Logger is told of loads and failures, and at the debug level of every inference. The default is [slog.Default].
	Logger *slog.Logger
	// TracerProvider, if set, gets a span for each inference, under the caller's trace, and spans for its queue and its run.
	TracerProvider trace.TracerProvider

	// APIKeyFile, if set, has a key on each line. Every request but a probe of health then needs "Authorization: Bearer KEY".
	APIKeyFile string
	// TLSCertFile and TLSKeyFile, if set, are a chain of certificates and its private key, in PEM. [Server.Serve] then speaks only TLS.
	TLSCertFile, TLSKeyFile string
	// ModelControl lets clients unload and load the models that the server was given, and those that come to lie in its folders.
	ModelControl bool
}

// Model is a file to serve, and how. Only Path is needed, or Opened and Name.
//
// Path may also be a folder of NAME.onnx, NAME/model.onnx or, as a Triton repository,
// NAME/VERSION/model.onnx. Name and Version are then empty, and the rest holds for each of its models.
// Or it may be the folder of an embedder or a reranker in the Hugging Face layout, which takes texts.
type Model struct {
	// Name, if empty, is taken from Path, and so is Version.
	Name string
	// Version is "1" if empty. A request that names none gets the greatest: the longest, and then the last in order.
	Version string
	Path    string
	FS      fs.FS // where Path is, if not in the operating system's files
	// Opened is a model to serve in place of Path. It is the caller's to close, after the server. It keeps the options
	// that it was opened with, so it is outside MaxModelBytes, and is batched only if they had [tenon.Batchable].
	Opened *tenon.Model
	// Options are those of [tenon.Open]. With [tenon.Feedback], each sequence of requests has a [tenon.State].
	Options []tenon.Option
	// Text is for a folder in the Hugging Face layout.
	Text Text

	// Concurrency is the most runs at a time. The default is GOMAXPROCS.
	Concurrency int
	// MaxQueue, if positive, is the most requests that are in hand, from their header to their response.
	MaxQueue int

	// MaxBatch, if above 1, joins waiting requests into runs of up to so many rows.
	// A model that is not [tenon.Batchable] still runs each alone, and the log says why.
	MaxBatch int
	// BatchDelay is how long a batch waits to fill. With 0 it grows only while all runs are busy.
	BatchDelay time.Duration

	// MaxSequences is the most sequences that are live. The default is 1,024.
	MaxSequences int
	// SequenceIdle is how long a sequence lives without a request. The default is a minute.
	SequenceIdle time.Duration

	// Poll, if positive, is how often Path is checked. Files that have changed, have
	// then stayed the same for that long, and are known to be whole, are loaded again.
	Poll time.Duration
}

// Server is an [http.Handler] for the routes under /v1 and /v2, for /metrics, and over HTTP/2 for gRPC's methods.
type Server struct {
	config      Config
	mux         *http.ServeMux
	metrics     *instruments
	tracer      trace.Tracer // nil for no spans
	keys        atomic.Pointer[access.Keys]
	certificate atomic.Pointer[tls.Certificate]
	sources     []*source
	started     atomic.Bool
	memory      budget.Budget // of requests
	modelMemory *tenon.Budget
	codec       *queue.Queue // permits for decoding and encoding, which can cost more than the run
	sequences   sequences

	mutex    sync.RWMutex
	models   map[string][]*endpoint // by name, in the order of versions
	aliases  map[string]string      // other names for those
	closing  context.Context
	stop     context.CancelFunc
	work     sync.WaitGroup // requests, batches and watchers; it grows from 0 only under the mutex, before closing ends
	retiring sync.WaitGroup
}

// New opens the models, and fails if any cannot be served.
func New(config Config, models ...Model) (*Server, error) {
	if min(config.MaxBodyBytes, config.MaxMemoryBytes, config.MaxModelBytes) < 0 || min(config.Timeout, config.MaxWait) < 0 {
		return nil, fmt.Errorf("the limits on a body, on requests and on models are %d, %d and %d bytes, and the timeout and the wait are %v and %v, want none below 0",
			config.MaxBodyBytes, config.MaxMemoryBytes, config.MaxModelBytes, config.Timeout, config.MaxWait)
	}
	if (config.TLSCertFile == "") != (config.TLSKeyFile == "") {
		return nil, fmt.Errorf("the files of the TLS certificate and its key are %q and %q, want both or neither", config.TLSCertFile, config.TLSKeyFile)
	}
	// The collector lets the heap grow to twice what is held, and a request can hold thirteen times its body.
	config.MaxBodyBytes = min(config.MaxBodyBytes, 1<<56)
	config.MaxMemoryBytes = cmp.Or(config.MaxMemoryBytes, max(memory.Available()/10, 16*config.MaxBodyBytes))
	config.MaxModelBytes = cmp.Or(config.MaxModelBytes, memory.Available()-2*min(config.MaxMemoryBytes, memory.Available()/4))
	config.MaxBodyBytes = cmp.Or(config.MaxBodyBytes, 64<<20)
	config.Timeout = cmp.Or(config.Timeout, time.Minute)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	s := &Server{
		config:      config,
		memory:      budget.Budget{Limit: config.MaxMemoryBytes},
		modelMemory: tenon.NewBudget(config.MaxModelBytes),
		codec:       queue.New(runtime.GOMAXPROCS(0), config.MaxWait),
		sequences:   sequences{live: map[sequenceKey]*sequence{}, counts: map[string]int{}},
		models:      map[string][]*endpoint{},
		aliases:     map[string]string{},
	}
	if err := s.readSecrets(); err != nil {
		return nil, err
	}
	if config.TracerProvider != nil {
		s.tracer = config.TracerProvider.Tracer(modulePath + "/serve")
	}
	s.metrics = newInstruments(&s.memory, s.modelMemory)
	s.closing, s.stop = context.WithCancel(context.Background())
	s.mux = s.newMux()
	for _, m := range models {
		if err := s.add(m); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	s.started.Store(true)
	for _, src := range s.sources {
		if src.Poll > 0 {
			s.work.Go(src.watch)
		}
	}
	return s, nil
}

func (s *Server) add(m Model) error {
	if min(m.Concurrency, m.MaxQueue, m.MaxBatch, m.MaxSequences) < 0 || min(m.BatchDelay, m.SequenceIdle, m.Poll) < 0 {
		return fmt.Errorf("%s: the concurrency, queue, batch, sequences, delay, idle time and poll are %d, %d, %d, %d, %v, %v and %v, want none below 0",
			m.Path, m.Concurrency, m.MaxQueue, m.MaxBatch, m.MaxSequences, m.BatchDelay, m.SequenceIdle, m.Poll)
	}
	m.Options, m.Concurrency = slices.Clone(m.Options), cmp.Or(m.Concurrency, runtime.GOMAXPROCS(0))
	m.MaxSequences, m.SequenceIdle = cmp.Or(m.MaxSequences, 1024), cmp.Or(m.SequenceIdle, time.Minute)
	src, err := s.newSource(m)
	if err != nil {
		return err
	}
	s.sources = append(s.sources, src)
	return src.start()
}

// Reload lists every folder and opens every model's files again, changed or not. The caller vouches that they are whole,
// though a SHA256SUMS must still match. A model that fails to open stays as it was. No request fails or waits because of it.
// The API keys and the certificate are read again too, and likewise stay if their files are bad.
func (s *Server) Reload() error {
	if !s.enter() {
		return tenon.ErrClosed
	}
	defer s.work.Done()
	faults := []error{s.readSecrets()}
	if faults[0] != nil {
		s.config.Logger.Error("reload failed; the keys or the certificate stay as they were", "error", faults[0])
	}
	for _, src := range s.sources {
		faults = append(faults, src.update(true))
	}
	return errors.Join(faults...)
}

// Close refuses new requests, waits for those in hand, ends the sequences, and closes the models.
func (s *Server) Close() error {
	s.mutex.Lock()
	s.stop()
	s.mutex.Unlock()
	s.work.Wait()
	s.sequences.close()
	s.retiring.Wait()
	var faults []error
	for _, src := range s.sources {
		for _, versions := range src.versions {
			for _, v := range versions {
				faults = append(faults, v.close())
			}
		}
	}
	return errors.Join(faults...)
}

// enter adds to the work that Close waits for, unless it has begun.
func (s *Server) enter() bool {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	if !s.isOpen() {
		return false
	}
	s.work.Add(1)
	return true
}

func (s *Server) isOpen() bool { return s.closing.Err() == nil }
