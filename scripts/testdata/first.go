// First is the least program that opens and runs a model. The script check-install builds it outside the module, and check-program measures it.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

func main() {
	model, err := tenon.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	out, err := model.Run(context.Background(), tenon.Values{"image": tensor.New(tensor.Float32, 1, 1, 16, 16)})
	if err != nil {
		log.Fatal(err)
	}
	probabilities, err := tensor.Data[float32](out["probabilities"])
	if err != nil {
		log.Fatal(err)
	}
	var sum float32
	for _, p := range probabilities {
		sum += p
	}
	fmt.Printf("%d probabilities that sum to %.3f\n", len(probabilities), sum)
}
