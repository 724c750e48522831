package serve

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"

	"github.com/tenon/tenon/serve/internal/repository"
	"github.com/tenon/tenon/serve/internal/triton"
	"github.com/tenon/tenon/serve/internal/whole"
)

// maxPatience is the most polls between tries to load files that are bad and have not changed.
// They are tried again since the fault may lie elsewhere, as in external data that is yet to come.
const maxPatience = 64

var errUnsettled = errors.New("its files are changing")

// target is what a version is to be loaded from.
type target struct {
	file   string
	config *triton.Config
	text   *repository.Text
}

// version is what a source knows of the files of an endpoint, which may be yet to load.
type version struct {
	*endpoint
	source    *source
	published bool

	loaded  target
	served  whole.Served
	newest  whole.Snapshot // as the last model that opened read them, which may name others
	failure string         // the last that was logged

	last           whole.Snapshot // at the last poll, with the checksums' file
	wait, patience int            // in polls
}

func (s *source) newVersion(name, number string) *version {
	m := s.Model
	m.Name, m.Version = name, number
	v := &version{endpoint: s.server.newEndpoint(m), source: s, newest: whole.Snapshot{"": nil}}
	for _, other := range s.versions[name] {
		v.served.Zeros = max(v.served.Zeros, other.served.Zeros) // what is usual in one version is so in the next
	}
	return v
}

func (v *version) isGone() bool {
	_, err := fs.Stat(v.source.judge.FS, v.loaded.file)
	return errors.Is(err, fs.ErrNotExist)
}

// poll reloads what has changed, once two polls have found it the same. Steady says that of the target.
func (v *version) poll(to target, steady bool) {
	fsys := v.source.judge.FS
	now := whole.Look(fsys, to.file, v.newest)
	seen := whole.Look(fsys, to.file, whole.Snapshot{whole.SumsName: nil})
	maps.Copy(seen, now)
	switch {
	case now.Equal(v.served.Files) && reflect.DeepEqual(to, v.loaded):
		v.last, v.failure = nil, ""
	case !steady || !seen.Equal(v.last):
		v.last, v.wait, v.patience = seen, 0, 0
	case v.wait > 0:
		v.wait--
	default:
		err := v.reload(to, now)
		v.patience = min(max(2, 2*v.patience), maxPatience)
		if errors.Is(err, whole.ErrWaiting) {
			v.patience = maxPatience // what it waits for will nearly always show as a change
		}
		v.wait = v.patience - 1
	}
}

// reload is load that counts and logs its outcome, unless the server is starting or closing.
func (v *version) reload(to target, settled whole.Snapshot) error {
	err := v.load(to, settled)
	s, polled := v.server, settled != nil
	if !s.started.Load() || !s.isOpen() || errors.Is(err, context.Canceled) || polled && errors.Is(err, errUnsettled) {
		return err
	}
	result, before := "success", v.failure
	v.failure = ""
	if err != nil {
		result, v.failure = "failure", err.Error()
	}
	if polled && errors.Is(err, whole.ErrWaiting) {
		result = "waiting"
	}
	s.metrics.reloads.Add(v.labels.With("result", result), 1)
	switch {
	case err == nil, polled && v.failure == before:
	case result == "waiting":
		v.log.Warn("the new files are not known to be whole; what is served stays", "path", v.source.pathOf(to.file), "reason", err)
	default:
		v.log.Error("reload failed; what is served stays", "error", err)
	}
	return err
}

// load opens the model and serves it. Settled is what a poll found, or nil if the load was asked for.
func (v *version) load(to target, settled whole.Snapshot) error {
	if err := checkNames(v.Name, v.Version); err != nil {
		return err
	}
	if v.Opened != nil && v.published {
		return nil
	}
	next, err := v.openInstance(to)
	if err != nil {
		return err
	}
	var served whole.Served
	if v.Opened == nil {
		v.newest = next.files()
		served, err = v.vet(to.file, settled)
	}
	if err != nil {
		return errors.Join(err, next.model.Close(), next.closeGenerator())
	}
	if err := v.swap(next); err != nil {
		return err
	}
	if !v.published {
		if err := v.server.publish(v.endpoint, to.text); err != nil {
			return err
		}
	}
	v.published, v.loaded, v.served = true, to, served
	v.log.Info("loaded", "path", v.source.pathOf(to.file), "batching", next.maxBatch > 1, "texts", next.text != nil)
	if next.alone != nil {
		v.log.Warn("each request will run alone", "reason", next.alone)
	}
	return nil
}

// vet returns an error unless the newest files are whole, and have not changed since they were read.
func (v *version) vet(file string, settled whole.Snapshot) (served whole.Served, err error) {
	judge, read := &v.source.judge, v.newest
	switch {
	case settled == nil:
		_, err = whole.CheckSums(judge.FS, file, read)
	case read.Equal(settled):
		err = judge.Check(file, read, v.served)
	default:
		err = errUnsettled
	}
	if err == nil && v.Poll > 0 {
		served = judge.Remember(file, read)
	}
	if !read.Equal(whole.Look(judge.FS, file, read)) {
		err = errUnsettled
	}
	if errors.Is(err, errUnsettled) {
		err = fmt.Errorf("%s: %w", v.source.pathOf(file), err)
	}
	return served, err
}
