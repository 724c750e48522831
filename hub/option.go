package hub

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Option changes what [Get] fetches, or how.
type Option func(*settings)

type settings struct {
	endpoint, token string
	cacheFolder     string
	offline         bool
	transport       http.RoundTripper
	variant         string
	files           []string
	progress        func(file string, done, total int64)

	stall time.Duration // how long nothing may arrive
	pause time.Duration // before the second try; it doubles
}

// Variant picks another of the model's ONNX files: "q4" is model_q4.onnx.
func Variant(name string) Option { return func(s *settings) { s.variant = name } }

// Files fetches these files, by their paths in the repository, in place of a whole model.
// One that ends in .onnx comes with its external data.
func Files(names ...string) Option { return func(s *settings) { s.files = slices.Clone(names) } }

// Progress calls f as each file arrives, on the caller's goroutine. Done starts above 0 if the download is resumed.
func Progress(f func(file string, done, total int64)) Option {
	return func(s *settings) { s.progress = f }
}

// Cache sets the folder of the cache, in place of HF_HUB_CACHE or HF_HOME's hub.
func Cache(folder string) Option { return func(s *settings) { s.cacheFolder = folder } }

// Endpoint sets the address of the Hub, in place of HF_ENDPOINT.
func Endpoint(url string) Option { return func(s *settings) { s.endpoint = url } }

// Token sets the access token, in place of HF_TOKEN or the one that "hf auth login" stored.
// It is sent only to the endpoint's own scheme, host and port.
func Token(token string) Option { return func(s *settings) { s.token = token } }

// Offline says whether to use the cache alone, in place of HF_HUB_OFFLINE.
func Offline(offline bool) Option { return func(s *settings) { s.offline = offline } }

// Transport makes the requests, in place of [http.DefaultTransport].
func Transport(t http.RoundTripper) Option { return func(s *settings) { s.transport = t } }

func fromEnvironment() settings {
	home := pathIn("HF_HOME")
	if home == "" {
		home = within(cmp.Or(pathIn("XDG_CACHE_HOME"), within(userHome(), ".cache")), "huggingface")
	}
	s := settings{
		endpoint:    cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"),
		cacheFolder: cmp.Or(pathIn("HF_HUB_CACHE"), pathIn("HUGGINGFACE_HUB_CACHE"), within(home, "hub")),
		offline:     isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))),
		stall:       15 * time.Second,
		pause:       500 * time.Millisecond,
	}
	if !isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		stored, _ := os.ReadFile(cmp.Or(pathIn("HF_TOKEN_PATH"), within(home, "token"))) // most have not logged in
		s.token = cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"), string(stored))
	}
	return s
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

// pathIn returns the path in a variable. Python expands a tilde there, which a .env file or a Dockerfile leaves as it is.
func pathIn(variable string) string {
	value := os.Getenv(variable)
	if value == "~" || strings.HasPrefix(value, "~/") {
		return within(userHome(), value[1:])
	}
	return value
}

func userHome() string {
	home, _ := os.UserHomeDir() // "" if there is none
	return home
}

// within is [filepath.Join] that keeps an unknown folder unknown.
func within(folder, name string) string {
	if folder == "" {
		return ""
	}
	return filepath.Join(folder, name)
}
