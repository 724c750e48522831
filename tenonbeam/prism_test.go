//go:build !norunner

package tenonbeam_test

// Prism brings in 400 packages, which vet and the linters skip with the tag norunner.
import _ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
