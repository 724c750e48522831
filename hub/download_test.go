package hub

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon/hub/hubtest"
)

var (
	model     = modelWith()
	modelHash = fmt.Sprintf("%x", sha256.Sum256(model))
)

// spoil answers the first so many requests for the model's contents.
func spoil(server *hubtest.Server, times int32, answer http.HandlerFunc) {
	var count atomic.Int32
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/"+modelHash || count.Add(1) > times {
			return false
		}
		answer(w, r)
		return true
	})
}

// rangesAsked returns the Range of each request for the model's contents.
func rangesAsked(server *hubtest.Server) (ranges []string) {
	for _, r := range server.Requests() {
		if r.Path == "/"+modelHash {
			ranges = append(ranges, r.Range)
		}
	}
	return ranges
}

// sendStart promises the whole model, whatever range was asked for, and sends 1,000 bytes.
func sendStart(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", strconv.Itoa(len(model)))
	_, _ = w.Write(model[:1000])
	w.(http.Flusher).Flush()
}

func sendStartAndStall(w http.ResponseWriter, r *http.Request) {
	sendStart(w, r)
	<-r.Context().Done()
}

func TestADownloadGoesOnAfterAFault(t *testing.T) {
	tests := []struct {
		name   string
		answer http.HandlerFunc
		stall  time.Duration
		want   []string
	}{
		{"a broken connection", sendStart, time.Minute, []string{"", "bytes=1000-"}},
		{"a stall", sendStartAndStall, 500 * time.Millisecond, []string{"", "bytes=1000-"}},
		{"too many requests", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(429) }, time.Minute, []string{"", ""}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			server, _ := publish(t)
			spoil(server, 1, test.answer)
			expectModel(t, mustGet(t, "acme/tiny", func(s *settings) { s.stall = test.stall }))
			if got := rangesAsked(server); !slices.Equal(got, test.want) {
				t.Errorf("asked for %q, want %q", got, test.want)
			}
		})
	}
}

func TestAServerThatAlwaysBreaksOffIsGivenUp(t *testing.T) {
	server, _ := publish(t)
	spoil(server, 100, sendStart)
	_, err := Get(t.Context(), "acme/tiny", impatient)
	if tries := len(rangesAsked(server)); err == nil || tries != 1+maxTries {
		t.Errorf("got %v after %d tries", err, tries)
	}
}

func TestAnInterruptedDownloadIsResumed(t *testing.T) {
	server, _ := publish(t)
	spoil(server, 1, sendStartAndStall)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Get(ctx, "acme/tiny", Progress(func(_ string, done, _ int64) {
		if done == 1000 {
			cancel()
		}
	}))
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want %v", err, context.Canceled)
	}
	var last string
	expectModel(t, mustGet(t, "acme/tiny", Progress(func(file string, done, total int64) { last = fmt.Sprint(file, " ", total-done) })))
	if got := rangesAsked(server); !slices.Equal(got, []string{"", "bytes=1000-"}) || last != "onnx/model.onnx 0" {
		t.Errorf("asked for %q, and the last progress was %q", got, last)
	}
}

func TestWhatACrashLeft(t *testing.T) {
	tests := []struct {
		name       string
		left       []byte
		knowsRange bool
		want       []string
	}{
		{"all of it", model, true, nil},
		{"zeros", make([]byte, 500), true, []string{"bytes=500-", ""}},
		{"too much", append(slices.Clone(model), 0), true, []string{""}},
		{"a start, for a server that knows no ranges", model[:500], false, []string{"bytes=500-"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			server, _ := publish(t)
			if !test.knowsRange {
				spoil(server, 1, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(model) })
			}
			if err := writeFile(filepath.Join(os.Getenv("HF_HOME"), "hub/models--acme--tiny/blobs", modelHash+".incomplete"), test.left); err != nil {
				t.Fatal(err)
			}
			expectModel(t, mustGet(t, "acme/tiny"))
			if got := rangesAsked(server); !slices.Equal(got, test.want) {
				t.Errorf("asked for %q, want %q", got, test.want)
			}
		})
	}
}

func TestWrongContentsNeverEnterTheCache(t *testing.T) {
	for _, file := range []string{"config.json", "onnx/model.onnx"} { // one of each kind of hash
		server, _ := publish(t)
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.HasSuffix(r.URL.Path, file) {
				return false
			}
			_, _ = w.Write(make([]byte, len(repository()[file])))
			return true
		})
		_, err := Get(t.Context(), "acme/tiny", Files(file))
		blobs, _ := filepath.Glob(filepath.Join(os.Getenv("HF_HOME"), "hub/*/blobs/*"))
		if !errors.Is(err, errCorrupt) || blobs != nil {
			t.Errorf("%s: got %v, and the blobs %q", file, err, blobs)
		}
	}
}

// Each call opens the lock's file anew, so calls exclude each other just as processes do.
func TestManyAtOnceDownloadOnce(t *testing.T) {
	server, _ := publish(t)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if _, err := Get(t.Context(), "acme/tiny"); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	expectModel(t, mustGet(t, "acme/tiny", Offline(true)))
	if got := rangesAsked(server); len(got) != 1 {
		t.Errorf("the model was asked for %d times, want once", len(got))
	}
}
