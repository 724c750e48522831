// Tenon is the tenon command with the abacus backend added.
package main

import (
	"example.com/abacus"

	"github.com/tenon/tenon/cli"
)

func main() { cli.Main(abacus.Extension()) }
