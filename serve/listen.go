package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// maxStreams is the most calls at once on one connection. A client queues any more itself, where the server cannot shed them.
const maxStreams = 4096

const headerTimeout = 10 * time.Second

// listener is what the requests of one call of [Server.Serve] know of it.
type listener struct {
	stopping context.Context
	inHand   atomic.Int64 // inferences
}

type listenerKey struct{}

// listenerOf returns nil for a request that came through the caller's own server.
func listenerOf(r *http.Request) *listener {
	l, _ := r.Context().Value(listenerKey{}).(*listener)
	return l
}

// Serve answers HTTP and gRPC on connections from l until ctx ends. It then closes l, answers the requests in
// hand, and returns nil. A client that has stalled is cut off within seconds. The server stays open.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	own := &listener{stopping: ctx}
	web := &http.Server{
		Handler:           s,
		BaseContext:       func(net.Listener) context.Context { return context.WithValue(context.Background(), listenerKey{}, own) },
		ReadHeaderTimeout: min(headerTimeout, s.config.Timeout),
		ReadTimeout:       s.config.Timeout,
		WriteTimeout:      2 * s.config.Timeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		Protocols:         new(http.Protocols),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxStreams,
			// A stream whose requests wait must not use up the window of its whole connection.
			MaxReceiveBufferPerConnection: 4<<20 - 1,
			MaxReceiveBufferPerStream:     1 << 20,
			WriteByteTimeout:              s.longestStall(),
		},
		ErrorLog: slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	secure := s.certificate.Load() != nil
	web.Protocols.SetHTTP1(true)
	web.Protocols.SetHTTP2(secure)
	web.Protocols.SetUnencryptedHTTP2(!secure)
	failed := make(chan error, 1)
	if secure {
		web.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil }}
		go func() { failed <- web.ServeTLS(l, "", "") }()
	} else {
		go func() { failed <- web.Serve(l) }()
	}
	s.config.Logger.Info("listening", "address", l.Addr().String(), "tls", secure, "keys", s.keys.Load() != nil)
	select {
	case err := <-failed:
		return errors.Join(err, web.Close())
	case <-ctx.Done():
	}
	s.config.Logger.Info("shutting down")
	err := own.drain(web)
	<-failed
	return err
}

// drain waits for the inferences, and a moment for their last bytes. A connection that is still busy then has
// stalled in a header, or in a body that nobody wants.
func (l *listener) drain(web *http.Server) error {
	const tick, quietTicks = 100 * time.Millisecond, 10
	drained := make(chan error, 1)
	go func() { drained <- web.Shutdown(context.Background()) }()
	for quiet := 0; quiet < quietTicks; quiet++ {
		select {
		case err := <-drained:
			return err
		case <-time.After(tick):
		}
		if l.inHand.Load() > 0 {
			quiet = 0
		}
	}
	return web.Close()
}
