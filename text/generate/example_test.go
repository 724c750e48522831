package generate_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tenon/tenon/text/chat"
	"github.com/tenon/tenon/text/generate"
	"github.com/tenon/tenon/text/texttest"
)

func ExampleGenerator_Stream() {
	ctx := context.Background()
	g, err := generate.Open(".", generate.FS(texttest.Generator().FS()))
	if err != nil {
		log.Fatal(err)
	}
	prompt, err := g.EncodeChat(ctx, []chat.Message{{Role: "user", Content: "Go on."}}, nil) // or g.Encode(text)
	if err != nil {
		log.Fatal(err)
	}
	for token, err := range g.Stream(ctx, prompt, g.Defaults()) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(token.Text)
	}
	if err := g.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: xyz
}
