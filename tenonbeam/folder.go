package tenonbeam

import (
	"context"
	"io/fs"
	"os"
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
func folderOf(ctx context.Context, path string) (f *folder, name string) {
	cut := strings.LastIndexAny(path, "/"+string(os.PathSeparator)) + 1
	// The model may read its files again, after the bundle has ended.
	return &folder{context.WithoutCancel(ctx), path[:cut], fstest.MapFS{}}, path[cut:]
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
	if err != nil {
		return nil, err
	}
	file := &fstest.MapFile{Data: data}
	if f.read != nil {
		f.read[name] = file
	}
	return fstest.MapFS{name: file}.Open(name)
}

// forget lets go of the files, and keeps none from now on.
func (f *folder) forget() { f.read = nil }
