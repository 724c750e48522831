// Stream finds speech in audio as it arrives, with the Silero voice activity detector, version 5.
// It reads 16-bit samples of one channel at 16 kHz.
//
//	ffmpeg -i talk.mp3 -f s16le -ac 1 -ar 16000 - | go run ./stream silero_vad.onnx
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

const (
	rate    = 16000
	chunk   = 512 // new samples in each run
	overlap = 64  // samples of the run before, which the model also wants
	// Speech starts at a higher probability than it ends at, so that it does not flicker.
	starts, ends = 0.5, 0.35
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: stream MODEL < SAMPLES")
	}
	if err := listen(context.Background(), os.Stdout, os.Stdin, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func listen(ctx context.Context, w io.Writer, audio io.Reader, modelPath string) error {
	model, err := tenon.Open(modelPath, tenon.Feedback(map[string]string{"stateN": "state"}))
	if err != nil {
		return err
	}
	defer model.Close()

	state := model.NewState() // one for each stream; they can share the model
	window, samples := make([]float32, overlap+chunk), make([]int16, chunk)
	in, out := tenon.Values{
		"input": tensor.Of(window, 1, len(window)),
		"sr":    tensor.Scalar[int64](rate),
		"state": tensor.New(tensor.Float32, 2, 1, 128), // its dims are open in the file
	}, tenon.Values{}
	speaking := false
	for at := 0; ; at += chunk {
		if err := binary.Read(audio, binary.LittleEndian, samples); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
		copy(window, window[chunk:])
		for i, sample := range samples {
			window[overlap+i] = float32(sample) / (1 << 15)
		}
		if err := state.RunInto(ctx, in, out); err != nil {
			return err
		}
		delete(in, "state") // from now on, each run feeds the next
		p, err := tensor.Data[float32](out["output"])
		if err != nil {
			return err
		}
		if seconds := float64(at) / rate; !speaking && p[0] > starts {
			speaking = true
			fmt.Fprintf(w, "%.3f s: speech\n", seconds)
		} else if speaking && p[0] < ends {
			speaking = false
			fmt.Fprintf(w, "%.3f s: silence\n", seconds)
		}
	}
}
