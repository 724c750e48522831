package serve

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/batch"
)

// maxPatience is the most polls between tries to load files that are bad and have not changed.
// They are tried again since the fault may lie elsewhere, as in external data that is yet to come.
const maxPatience = 64

var errUnsettled = errors.New("its files are changing")

// snapshot is the state of a model's files, keyed as by [tenon.Model.Files]. A file that is missing is nil.
type snapshot map[string]fs.FileInfo

func (s snapshot) equal(t snapshot) bool {
	return maps.EqualFunc(s, t, func(a, b fs.FileInfo) bool {
		if a == nil || b == nil {
			return a == nil && b == nil
		}
		identified := os.SameFile(a, a) // only the operating system's files are
		return a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && (!identified || os.SameFile(a, b))
	})
}

// source is what an endpoint knows of its files.
type source struct {
	mutex   sync.Mutex // held through a load
	served  snapshot   // as the model in use read them
	newest  snapshot   // as the last model that opened did, which may name others
	failure string     // the last that was logged

	ports sync.Map // by the *tenon.Model that the holder may lend
}

func (s *source) portsOf(m *tenon.Model) *ports {
	p, _ := s.ports.Load(m)
	return p.(*ports)
}

func (e *endpoint) open(options ...tenon.Option) (*tenon.Model, error) {
	if e.FS != nil {
		return tenon.OpenFS(e.FS, e.Path, options...)
	}
	return tenon.Open(e.Path, options...)
}

// look returns the present state of the same files, following links.
func (e *endpoint) look(files snapshot) snapshot {
	now := snapshot{}
	for location := range files {
		switch {
		case e.FS == nil && location == "":
			now[location], _ = os.Stat(e.Path)
		case e.FS == nil:
			now[location], _ = os.Stat(filepath.Join(filepath.Dir(e.Path), filepath.FromSlash(location)))
		case location == "":
			now[location], _ = fs.Stat(e.FS, e.Path)
		default:
			now[location], _ = fs.Stat(e.FS, path.Join(path.Dir(e.Path), location))
		}
	}
	return now
}

// load opens the model and serves it, unless its files change meanwhile or are not as settled, if given, says.
func (e *endpoint) load(settled snapshot) error {
	e.source.mutex.Lock()
	defer e.source.mutex.Unlock()
	var m *tenon.Model
	var alone, err error
	if e.MaxBatch > 1 {
		m, alone, err = batch.Open(e.open, e.Options)
	} else {
		m, err = e.open(e.Options...)
	}
	if err != nil {
		return err
	}
	read := snapshot(m.Files())
	e.source.newest = read
	p, err := portsOf(m, e.MaxBatch > 1 && alone == nil)
	if !read.equal(e.look(read)) || settled != nil && !read.equal(settled) {
		err = errUnsettled
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s: %w", e.Path, err), m.Close())
	}
	e.source.served, e.source.failure = read, ""
	e.source.ports.Store(m, p)
	old := e.ports.Swap(p)
	err = e.holder.Swap(m)
	if old != nil {
		e.source.ports.Delete(old.model)
	}
	e.log.Info("loaded", "path", e.Path, "batching", p.batchable)
	if alone != nil {
		e.log.Warn("each request will run alone", "reason", alone)
	}
	return err
}

// reload is load that counts and logs its outcome.
func (e *endpoint) reload(settled snapshot) error {
	err := e.load(settled)
	switch {
	case err == nil:
		e.server.metrics.reloads.Add(e.labels.With("result", "success"), 1)
	case settled == nil || !errors.Is(err, errUnsettled):
		e.server.metrics.reloads.Add(e.labels.With("result", "failure"), 1)
		e.source.mutex.Lock()
		defer e.source.mutex.Unlock()
		if settled == nil || e.source.failure != err.Error() {
			e.log.Error("reload failed; the old model stays", "error", err)
		}
		e.source.failure = err.Error()
	}
	return err
}

// watcher is what is remembered from one poll to the next.
type watcher struct {
	last           snapshot
	wait, patience int // in polls
}

func (e *endpoint) watch(stop <-chan struct{}) {
	for w := new(watcher); ; e.poll(w) {
		select {
		case <-stop:
			return
		case <-time.After(e.Poll): // not a ticker, whose next tick may come at once after a long load
		}
	}
}

// poll reloads files that have changed, once two polls have found them the same.
func (e *endpoint) poll(w *watcher) {
	e.source.mutex.Lock()
	served, newest := e.source.served, e.source.newest
	e.source.mutex.Unlock()
	switch now := e.look(newest); {
	case now.equal(served):
		*w = watcher{}
	case !now.equal(w.last):
		*w = watcher{last: now}
	case w.wait > 0:
		w.wait--
	case e.reload(now) != nil:
		w.patience = min(max(2, 2*w.patience), maxPatience)
		w.wait = w.patience - 1
	}
}
