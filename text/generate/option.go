package generate

import (
	"io/fs"

	"github.com/tenon/tenon"
)

const (
	defaultPieceTokens = 256
	defaultKeptCaches  = 4
)

// Option changes how a folder is opened.
type Option func(*openSettings)

type openSettings struct {
	fsys          fs.FS
	variant       string
	contextLength int
	pieceTokens   int
	keptCaches    int
	options       []tenon.Option
}

// FS says that the folder lies in fsys, such as an embedded one.
func FS(fsys fs.FS) Option { return func(s *openSettings) { s.fsys = fsys } }

// Variant picks another of the folder's ONNX files: "q4" is model_q4.onnx.
func Variant(name string) Option { return func(s *openSettings) { s.variant = name } }

// ContextLength lowers the most tokens of a prompt with its answer, and so bounds a cache. 0 leaves that to the folder.
func ContextLength(n int) Option { return func(s *openSettings) { s.contextLength = n } }

// PieceTokens sets the most tokens of a prompt that one run takes, which bounds its memory. The default is 256.
func PieceTokens(n int) Option { return func(s *openSettings) { s.pieceTokens = n } }

// KeepCaches sets how many finished answers keep their KV caches for later prompts. The default is 4.
func KeepCaches(n int) Option { return func(s *openSettings) { s.keptCaches = n } }

// ModelOptions adds to the options that the network is opened with.
func ModelOptions(options ...tenon.Option) Option {
	return func(s *openSettings) { s.options = append(s.options, options...) }
}
