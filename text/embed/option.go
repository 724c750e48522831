package embed

import (
	"io/fs"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/text/internal/encoder"
)

// Option changes how a folder is opened.
type Option func(*settings)

type settings struct {
	encoder.Settings
	pooling   string
	normalize bool
}

// FS says that the folder lies in fsys, such as an embedded one.
func FS(fsys fs.FS) Option { return func(s *settings) { s.FS = fsys } }

// Variant picks another of the folder's ONNX files: "q4" is model_q4.onnx.
func Variant(name string) Option { return func(s *settings) { s.Variant = name } }

// MaxTokens sets the length at which texts are truncated, special tokens included. 0 leaves that to the folder.
func MaxTokens(n int) Option { return func(s *settings) { s.MaxTokens = n } }

// RefuseLong makes a text that would be truncated fail its call, with [ErrTooLong].
func RefuseLong() Option { return func(s *settings) { s.RefuseLong = true } }

// Concurrency limits the runs of the network at a time, among all calls. The default, 0, is GOMAXPROCS.
func Concurrency(n int) Option { return func(s *settings) { s.Concurrency = n } }

// ModelOptions adds to the options that the network is opened with.
func ModelOptions(options ...tenon.Option) Option {
	return func(s *settings) { s.Options = append(s.Options, options...) }
}

// Pooling says how tokens become one vector, in place of the folder's own way: "cls", "mean", "max",
// "mean_sqrt_len_tokens", "weightedmean" or "lasttoken". With "" the folder decides.
func Pooling(mode string) Option { return func(s *settings) { s.pooling = mode } }

// Normalize scales vectors to length 1, even if the folder does not ask for that.
func Normalize() Option { return func(s *settings) { s.normalize = true } }
