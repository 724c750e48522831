// Tenon runs and inspects ONNX models. See tenon help.
package main

import "github.com/tenon/tenon/cli"

//go:generate sh -c "go run . ops --markdown > ../../docs/operators.md"

func main() {
	cli.Main()
}
