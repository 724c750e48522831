package opencl

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tenon/tenon/backend/opencl/internal/cache"
	"github.com/tenon/tenon/backend/opencl/internal/cl"
)

// Cache is where compiled programs are kept between processes, by source, options, device and driver.
// A damaged entry is rebuilt, and a folder that cannot be written only costs time. The zero value is ready to use.
type Cache struct {
	// Dir holds code that will run, so only those whom you trust may write to it.
	// The default is tenon/opencl in [os.UserCacheDir].
	Dir string
	// MaxBytes limits the entries together; those used longest ago go first. The default is 256 MiB.
	MaxBytes int64
	// Off compiles every time, and writes nothing.
	Off bool
}

func (c Cache) folder() (_ cache.Folder, ok bool) {
	if c.MaxBytes <= 0 {
		c.MaxBytes = 256 << 20
	}
	if c.Dir == "" {
		dir, err := os.UserCacheDir()
		c.Dir, c.Off = filepath.Join(dir, "tenon", "opencl"), c.Off || err != nil
	}
	return cache.Folder{Path: c.Dir, Limit: c.MaxBytes}, !c.Off
}

// build is a program on one device.
type build struct {
	device  *Device
	options string
	log     string
	program cl.Program // 0 if it failed; otherwise it holds the device's context
	entries map[string]entry
}

// entry is a kernel on one device.
type entry struct {
	kernel               cl.Kernel
	parameters, maxGroup int
}

// includes finds what brings in a file, whose contents the cache's key would miss.
var includes = regexp.MustCompile(`#\s*(include|import)|-include|-imacros`)

func (b *build) fromSource(source string, c Cache) error {
	compile := func(context cl.Context) (cl.Program, error) { return context.FromSource(source) }
	folder, ok := c.folder()
	if !ok || includes.MatchString(source) || includes.MatchString(b.options) {
		return b.make(compile)
	}
	// An entry is the log, a zero and the binary.
	d := b.device
	key := cache.KeyOf(source, b.options, d.Name, d.Vendor, d.Version, d.Driver, d.Platform.Name, d.Platform.Version)
	if contents, ok := folder.Get(key); ok {
		if log, binary, _ := bytes.Cut(contents, []byte{0}); b.fromBinary(binary) == nil {
			b.log = string(log)
			return nil
		}
	}
	if err := b.make(compile); err != nil {
		return err
	}
	if binary, err := b.program.Binary(); err == nil {
		_ = folder.Put(key, slices.Concat([]byte(b.log), []byte{0}, binary)) // without it, the next process compiles again
	}
	return nil
}

func (b *build) fromBinary(binary []byte) error {
	if len(binary) == 0 {
		return errors.New("the program has no binary for the device")
	}
	return b.make(func(context cl.Context) (cl.Program, error) { return context.FromBinary(b.device.id, binary) })
}

func (b *build) make(create func(cl.Context) (cl.Program, error)) error {
	context, err := b.device.acquire()
	if err != nil {
		return err
	}
	program, err := create(context)
	if err != nil {
		b.device.release()
		return err
	}
	b.program = program
	b.log, err = program.Build(b.device.id, b.options)
	if err == nil {
		err = b.makeEntries()
	}
	if err != nil {
		b.release()
	}
	return err
}

func (b *build) makeEntries() error {
	names, err := b.program.KernelNames()
	if err != nil {
		return err
	}
	b.entries = map[string]entry{}
	for _, name := range names {
		kernel, err := b.program.NewKernel(name)
		if err != nil {
			return err
		}
		parameters, err := kernel.Parameters()
		maxGroup, groupErr := kernel.MaxGroup(b.device.id)
		b.entries[name] = entry{kernel, parameters, maxGroup}
		if err := errors.Join(err, groupErr); err != nil {
			return err
		}
	}
	return nil
}

func (b *build) release() {
	if b.program == 0 {
		return
	}
	for _, e := range b.entries {
		e.kernel.Release()
	}
	b.program.Release()
	b.device.release()
	b.program, b.entries = 0, nil
}
