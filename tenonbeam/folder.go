package tenonbeam

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing/fstest"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local" // for paths with no scheme
)

// folder is an [fs.FS] over a folder in one of Beam's file systems.
type folder struct {
	ctx    context.Context
	prefix string
	read   fstest.MapFS // so that a second try to open the model downloads nothing
}

// folderOf cuts the path itself, since the standard packages would make one slash of the two in gs://.
func folderOf(ctx context.Context, file string) (f *folder, name string) {
	cut := strings.LastIndexAny(file, "/"+string(os.PathSeparator)) + 1
	// The model may read its files again, after the bundle has ended.
	return &folder{context.WithoutCancel(ctx), file[:cut], fstest.MapFS{}}, file[cut:]
}

func (f *folder) Open(name string) (fs.File, error) {
	if f.read[name] != nil {
		return f.read.Open(name)
	}
	system, err := filesystem.New(f.ctx, f.prefix+name)
	if err != nil {
		return nil, err
	}
	defer system.Close()
	data, err := filesystem.Read(f.ctx, system, f.prefix+name)
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return f.openUnread(system, name, err)
	}
	if err != nil {
		return nil, err // a local folder that may not be read lists as empty
	}
	file := &fstest.MapFile{Data: data}
	if f.read != nil {
		f.read[name] = file
	}
	return fstest.MapFS{name: file}.Open(name)
}

// openUnread tells a folder from a missing file and from one that cannot be read, which the errors of Beam's file systems
// do not. A model may lack a file of settings, but to pass over one that is there would change its answers.
func (f *folder) openUnread(system filesystem.Interface, name string, cause error) (fs.File, error) {
	inside, err := f.list(system, name)
	if err != nil {
		return nil, errors.Join(cause, err)
	}
	if len(inside) > 0 || name == "." {
		return inside.Open(".")
	}
	beside, err := f.list(system, path.Dir(name))
	if err != nil || beside[path.Base(name)] != nil {
		return nil, errors.Join(cause, err)
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

// Beam's file systems have no common way to escape these in a pattern, so they match anything.
var wildcards = strings.NewReplacer("?", "*", "[", "*", "]", "*", `\`, "*")

// list returns an empty file for each name in a folder.
func (f *folder) list(system filesystem.Interface, name string) (fstest.MapFS, error) {
	found, err := system.List(f.ctx, wildcards.Replace(f.prefix+path.Join(name, "*")))
	names := fstest.MapFS{}
	for _, file := range found {
		names[path.Base(file)] = new(fstest.MapFile)
	}
	return names, err
}

// forget lets go of the files, and keeps none from now on.
func (f *folder) forget() { f.read = nil }
