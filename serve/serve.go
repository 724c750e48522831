// Package serve answers the Open Inference Protocol (KServe v2) over HTTP, with
// Triton's binary tensor extension.
//
//	server, err := serve.New(serve.Config{}, serve.Model{Name: "minilm", Path: "minilm.onnx"})
//	defer server.Close()
//	mux.Handle("/", server) // or server.Serve(ctx, listener)
//
// A [Server] has no authentication or TLS of its own: wrap it, as any [http.Handler].
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/tenon/tenon"
)

// Config holds what a server's models share. A field that is zero has its default.
type Config struct {
	// MaxBodyBytes limits a request's body, both before and after decompression. The default is 64 MiB.
	MaxBodyBytes int64
	// Timeout limits the time to read, queue and run a request, and again to send its response. The default is a minute.
	Timeout time.Duration
	// Logger is told of loads and failures, and at the debug level of every inference. The default is [slog.Default].
	Logger *slog.Logger
}

// Model is a file to serve, and how. Only Name and Path are needed.
type Model struct {
	Name string
	// Version is "1" if empty. A request that names none gets the greatest: the longest, and then the last in order.
	Version string
	Path    string
	FS      fs.FS // where Path is, if not in the operating system's files
	Options []tenon.Option

	// Concurrency is the most runs at a time. The default is GOMAXPROCS.
	Concurrency int
	// MaxQueue is the most requests that are in hand, from their header to their response. The default is 256.
	MaxQueue int

	// MaxBatch, if above 1, joins waiting requests into runs of up to so many rows.
	// A model that is not [tenon.Batchable] still runs each alone, and the log says why.
	MaxBatch int
	// BatchDelay is how long a batch waits to fill. With 0 it grows only while all runs are busy.
	BatchDelay time.Duration

	// Poll, if positive, is how often the model's files are checked. Once they
	// have changed, and then stayed the same for that long, they are loaded again.
	Poll time.Duration
}

// Server is an [http.Handler] for the routes under /v2, and for /metrics.
type Server struct {
	config  Config
	mux     *http.ServeMux
	models  map[string][]*endpoint // by name, in the order of versions
	metrics *instruments

	mutex  sync.RWMutex
	closed chan struct{}
	work   sync.WaitGroup // requests, batches and watchers; it grows from 0 only under the mutex, before closed is
}

// New opens the models, and fails if any cannot be served.
func New(config Config, models ...Model) (*Server, error) {
	if config.MaxBodyBytes < 0 || config.Timeout < 0 {
		return nil, fmt.Errorf("the limit on a body is %d bytes and the timeout is %v, want neither below 0", config.MaxBodyBytes, config.Timeout)
	}
	config.MaxBodyBytes = cmp.Or(config.MaxBodyBytes, 64<<20)
	config.Timeout = cmp.Or(config.Timeout, time.Minute)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	s := &Server{config: config, models: map[string][]*endpoint{}, metrics: newInstruments(), closed: make(chan struct{})}
	s.mux = s.routes()
	for _, m := range models {
		if err := s.add(m); err != nil {
			return nil, errors.Join(fmt.Errorf("model %q: %w", m.Name, err), s.Close())
		}
	}
	return s, nil
}

func (s *Server) add(m Model) error {
	m.Version, m.Options = cmp.Or(m.Version, "1"), slices.Clone(m.Options)
	m.Concurrency, m.MaxQueue = cmp.Or(m.Concurrency, runtime.GOMAXPROCS(0)), cmp.Or(m.MaxQueue, 256)
	for _, part := range []string{m.Name, m.Version} {
		if part == "" || part == "." || part == ".." || strings.Contains(part, "/") || !utf8.ValidString(part) {
			return fmt.Errorf("the name or version is %q, want text that can be one part of a URL's path", part)
		}
	}
	if min(m.Concurrency, m.MaxQueue, m.MaxBatch) < 0 || min(m.BatchDelay, m.Poll) < 0 {
		return fmt.Errorf("the concurrency, queue, batch, delay and poll are %d, %d, %d, %v and %v, want none below 0",
			m.Concurrency, m.MaxQueue, m.MaxBatch, m.BatchDelay, m.Poll)
	}
	if m.BatchDelay >= s.config.Timeout {
		return fmt.Errorf("a batch may wait for %v, want less than the timeout of %v", m.BatchDelay, s.config.Timeout)
	}
	versions := s.models[m.Name]
	at, taken := slices.BinarySearchFunc(versions, m.Version, func(e *endpoint, version string) int {
		return cmp.Or(cmp.Compare(len(e.Version), len(version)), cmp.Compare(e.Version, version))
	})
	if taken {
		return fmt.Errorf("version %q is given twice", m.Version)
	}
	e := s.newEndpoint(m)
	if err := e.load(nil); err != nil {
		return err
	}
	s.models[m.Name] = slices.Insert(versions, at, e)
	if m.Poll > 0 {
		s.work.Go(func() { e.watch(s.closed) })
	}
	return nil
}

// Reload opens every model's files again, changed or not. A model that fails to open stays as it was.
// No request fails or waits because of it.
func (s *Server) Reload() error {
	if !s.enter() {
		return tenon.ErrClosed
	}
	defer s.work.Done()
	var faults []error
	for _, versions := range s.models {
		for _, e := range versions {
			if err := e.reload(nil); err != nil {
				faults = append(faults, fmt.Errorf("model %q: %w", e.Name, err))
			}
		}
	}
	return errors.Join(faults...)
}

// Serve answers connections from l until ctx ends. It then closes l, answers
// the requests in hand, and returns nil. The server stays open.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	web := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: min(10*time.Second, s.config.Timeout),
		ReadTimeout:       s.config.Timeout,
		WriteTimeout:      2 * s.config.Timeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(l) }()
	s.config.Logger.Info("listening", "address", l.Addr().String())
	select {
	case err := <-failed:
		return errors.Join(err, web.Close())
	case <-ctx.Done():
	}
	s.config.Logger.Info("shutting down")
	err := web.Shutdown(context.WithoutCancel(ctx)) // the timeouts bound every request
	<-failed
	return err
}

// Close refuses new requests, waits for those in hand, and closes the models.
func (s *Server) Close() error {
	s.mutex.Lock()
	if s.isOpen() {
		close(s.closed)
	}
	s.mutex.Unlock()
	s.work.Wait()
	var faults []error
	for _, versions := range s.models {
		for _, e := range versions {
			faults = append(faults, e.holder.Close())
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

func (s *Server) isOpen() bool {
	select {
	case <-s.closed:
		return false
	default:
		return true
	}
}
