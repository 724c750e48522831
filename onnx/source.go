package onnx

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"

	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/tensor"
)

// Source is where a model comes from: [File], [FS], [Bytes] or [Graph]. It can be read any number of times.
type Source struct {
	name string // for errors, if it is a file
	fill func(*Contents) error
}

// Bytes is the contents of a file that has no external data. They must not change while they are read.
func Bytes(data []byte) Source {
	return Source{fill: func(c *Contents) error {
		c.Data = data
		c.mapped.Add(data)
		return nil
	}}
}

// Read calls use with the source's contents, which last only for that call, as do the constants of the models imported from them.
// It fails if a file changes meanwhile, even if use has succeeded. A panic becomes an error: reading a file that has been cut short raises one.
func (s Source) Read(use func(*Contents) error) error {
	if s.fill == nil {
		return errors.New("there is no source, want one from File, FS, Bytes or Graph")
	}
	c := &Contents{external: map[string][]byte{}}
	defer c.restored.Free()
	err := s.readGuarded(c, use)
	if changed := c.mapped.Close(); changed != nil {
		err = changed // it explains any other fault
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); err == nil || s.name == "" || ok && pathErr.Path == s.name {
		return err
	}
	return fmt.Errorf("%s: %w", s.name, err)
}

func (s Source) readGuarded(c *Contents, use func(*Contents) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading the model: panic: %v", cause)
		}
	}()
	if err := s.fill(c); err != nil {
		return err
	}
	return use(c)
}

// Contents is a [Source] while it is being read.
type Contents struct {
	// Data is the model's file, or nil for a graph.
	Data []byte
	// External is for [Options.External] and [SaveOptions.External]. It is nil unless the model lies in a folder.
	External func(location string) ([]byte, error)
	// StaleBodies says that Import has changed a graph's dims, but not those in its bodies, which rewrites then must not rely on.
	StaleBodies bool

	mapped   memory.Mappings
	restored memory.Store      // has the files that come from snapshots
	external map[string][]byte // by location
	origin   *files            // nil unless it is the first reading of a file
	built    *builtGraph       // nil unless it is a graph
}

// Import returns a new copy of the model. It supplies [Options.External] itself.
func (c *Contents) Import(options Options) (*Model, error) {
	if c.built != nil {
		return c.importGraph(options)
	}
	options.External = c.External
	return Import(c.Data, options)
}

// Files describes the files that have been read: the model's own under "", and those of its
// external data under their slash-separated paths from its folder. It is nil for bytes or a graph.
func (c *Contents) Files() map[string]fs.FileInfo {
	if c.origin == nil {
		return nil
	}
	infos := map[string]fs.FileInfo{}
	for location, v := range c.origin.seen {
		infos[location] = v.info
	}
	return infos
}

// Holds reports whether data lies in the contents, and so must be copied to be kept.
func (c *Contents) Holds(data []byte) bool { return c.mapped.Holds(data) }

// Evict lets the system take back the mapped pages of data, or all if it is nil. They can still be read.
func (c *Contents) Evict(data []byte) { c.mapped.Evict(data) }

// Copied says that restore can write data, which the contents hold, again for as long as the source from [Contents.Keep] is used.
func (c *Contents) Copied(data []byte, restore func(into []byte) error) {
	c.mapped.Copied(data, restore)
}

// Packed is [Contents.Copied] for a constant of a graph.
func (c *Contents) Packed(t *tensor.Tensor, unpack func(into []byte)) {
	if c.built != nil {
		c.built.notePacked(t, unpack)
	}
}

// Keep returns a source of the model as it is now, and the bytes that it holds beside the copies that it was told of.
// Unless whole is set, it may instead read large files again, and then fails if they have changed.
func (c *Contents) Keep(whole bool) (again Source, held int64) {
	if c.built != nil {
		return c.built.keep(), 0
	}
	const smallBytes, smallShare = 256 << 10, 64
	size, held := int64(len(c.Data)), c.mapped.Uncopied(c.Data)
	for _, data := range c.external {
		size += int64(len(data))
		held += c.mapped.Uncopied(data)
	}
	kept := keptFiles{origin: c.origin}
	if !whole && held > max(smallBytes, size/smallShare) && c.origin != nil && c.origin.canReadAgain() {
		return Source{fill: kept.fill}, 0
	}
	kept.model, kept.external = c.mapped.Snapshot(c.Data), map[string]*memory.Snapshot{}
	for location, data := range c.external {
		kept.external[location] = c.mapped.Snapshot(data)
	}
	return Source{fill: kept.fill}, held
}

// keptFiles is a model's files as they were when it was first read. One that has no snapshot is read again.
type keptFiles struct {
	model    *memory.Snapshot
	external map[string]*memory.Snapshot // by location
	origin   *files                      // nil for a model from bytes
}

func (k keptFiles) fill(c *Contents) (err error) {
	if k.model != nil {
		c.Data, err = c.restore(k.model)
	} else {
		c.Data, err = k.origin.readModel(&c.mapped, k.origin.unchanged)
	}
	if err != nil {
		return fmt.Errorf("reading the model again: %w", err)
	}
	c.External = func(location string) ([]byte, error) { return k.readExternal(c, location) }
	return nil
}

func (c *Contents) restore(s *memory.Snapshot) ([]byte, error) {
	data, err := s.Bytes(c.restored.Allocate)
	c.mapped.Add(data)
	return data, err
}

// readExternal may be asked for a file that the first reading did not need.
func (k keptFiles) readExternal(c *Contents, location string) ([]byte, error) {
	if snapshot := k.external[location]; snapshot != nil {
		return c.restore(snapshot)
	}
	if k.origin == nil {
		return nil, errors.New("the model was not opened from a folder")
	}
	if k.model != nil { // the folder may hold another model by now
		if _, err := k.origin.readModel(&c.mapped, k.origin.unchanged); err != nil {
			return nil, err
		}
	}
	return k.origin.readExternal(&c.mapped, location, k.origin.unchanged)
}
