package tenonbeam_test

import (
	"flag"
	"log"
	"os"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
)

// noNamespace says why the tests have no network of their own. Prism listens on every interface, so it runs only in one.
var noNamespace error

func TestMain(m *testing.M) {
	flag.Parse()
	beam.Init() // a worker process stays in here
	noNamespace = enterNamespace()
	if noNamespace != nil {
		log.Printf("skipping the examples: %v", noNamespace)
		if err := flag.Set("test.skip", "^Example"); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(m.Run())
}

func needNamespace(t *testing.T) {
	t.Helper()
	if noNamespace != nil {
		t.Skipf("Prism would listen on every interface: %v", noNamespace)
	}
}
