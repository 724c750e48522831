// Embedder writes a tiny sentence encoder's folder, for check-install.
package main

import (
	"log"
	"os"

	"github.com/tenon/tenon/text/texttest"
)

func main() {
	if err := os.CopyFS(os.Args[1], texttest.Embedder().FS()); err != nil {
		log.Fatal(err)
	}
}
