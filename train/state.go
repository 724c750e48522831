package train

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/atomicfile"
	"github.com/tenon/tenon/operator/descent"
	"github.com/tenon/tenon/tensor"
)

// A state file is a preamble, a header in JSON, and then each weight and its moments, all little-endian.
const (
	stateMagic   = "TENONOPT"
	stateVersion = 1
	maxHeader    = 64 << 20
)

type preamble struct {
	Magic                 [len(stateMagic)]byte
	Version, HeaderLength uint32
	HeaderSum, TensorsSum uint32 // CRC-32C
}

type header struct {
	Optimizer string        `json:"optimizer"`
	Steps     int           `json:"steps"`
	Seed      uint64        `json:"seed,string"`
	FrozenSum uint32        `json:"frozen_crc32c"`
	Weights   []weightEntry `json:"weights"`
}

type weightEntry struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Moments int    `json:"moments"`
}

// contents returns the header of t's state, and its tensors in the file's order.
func (t *Trainer) contents() (header, []*tensor.Tensor) {
	optimizer := [...]string{"SGD", "SGD with momentum", "AdamW"}[t.state.Moments()]
	h := header{Optimizer: optimizer, Steps: t.state.Steps, Seed: t.seed, FrozenSum: t.frozenSum}
	var tensors []*tensor.Tensor
	for _, w := range slices.SortedFunc(slices.Values(t.state.Weights), func(a, b *descent.Weight) int { return strings.Compare(a.Name, b.Name) }) {
		name := strings.ToValidUTF8(w.Name, "?") // JSON holds nothing else
		h.Weights = append(h.Weights, weightEntry{name, fmt.Sprintf("%v%v", w.Value.DType(), w.Value.Dims()), len(w.Moments)})
		tensors = append(append(tensors, w.Value), w.Moments...)
	}
	return h, tensors
}

// SaveState writes, atomically, all that steps have changed: the trained
// weights, the optimiser's moments, the count of steps and the seed.
func (t *Trainer) SaveState(name string) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.closed {
		return tenon.ErrClosed
	}
	if model, err := os.Stat(t.source.path); err == nil {
		if target, err := os.Stat(name); err == nil && os.SameFile(model, target) {
			return fmt.Errorf("%s is the model that is being trained, want another file for the state; Save writes the model", name)
		}
	}
	h, tensors := t.contents()
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	start := preamble{
		Magic: [len(stateMagic)]byte([]byte(stateMagic)), Version: stateVersion,
		HeaderLength: uint32(len(text)), HeaderSum: crc32.Checksum(text, castagnoli),
	}
	pieces := [][]byte{nil, text}
	for _, data := range tensors {
		pieces, start.TensorsSum = append(pieces, data.Bytes()), crc32.Update(start.TensorsSum, castagnoli, data.Bytes())
	}
	pieces[0], err = binary.Append(nil, binary.LittleEndian, start)
	if err != nil {
		return err
	}
	return atomicfile.Write(name, pieces...)
}

// LoadState goes on from a file that [Trainer.SaveState] wrote. With the same
// Config, batches and instruction set, the next steps give the same bits as they would have.
// It refuses a file that is damaged, or is of other weights or another optimiser, and then changes nothing.
func (t *Trainer) LoadState(name string) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.closed {
		return tenon.ErrClosed
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := t.readState(file); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (t *Trainer) readState(r io.Reader) error {
	start, saved, err := readHeader(r)
	if err != nil {
		return err
	}
	own, tensors := t.contents()
	if err := own.accepts(saved); err != nil {
		return err
	}
	size := 0
	for _, data := range tensors {
		size += len(data.Bytes())
	}
	all := make([]byte, size+1) // the spare byte shows a file that is too long
	switch n, err := io.ReadFull(r, all); {
	case err != nil && !isShort(err):
		return err
	case n != size || crc32.Checksum(all[:size], castagnoli) != start.TensorsSum:
		return errors.New("the state is damaged: its tensors do not match their length and checksum")
	}
	for _, data := range tensors {
		all = all[copy(data.Bytes(), all):]
	}
	t.state.Steps, t.seed = saved.Steps, saved.Seed
	return nil
}

func isShort(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

func readHeader(r io.Reader) (start preamble, h header, err error) {
	switch err := binary.Read(r, binary.LittleEndian, &start); {
	case err != nil && !isShort(err):
		return start, h, err
	case string(start.Magic[:]) != stateMagic:
		return start, h, errors.New("it is no training state, or is cut short; want a file that SaveState wrote")
	case start.Version != stateVersion:
		return start, h, fmt.Errorf("the state has format version %d, want %d; a later Tenon may read it", start.Version, stateVersion)
	}
	var text bytes.Buffer
	if _, err := io.Copy(&text, io.LimitReader(r, int64(min(start.HeaderLength, maxHeader)))); err != nil {
		return start, h, err
	}
	if crc32.Checksum(text.Bytes(), castagnoli) != start.HeaderSum || json.Unmarshal(text.Bytes(), &h) != nil || h.Steps < 0 {
		return start, h, errors.New("the state is damaged: its header does not match its checksum or its format")
	}
	return start, h, nil
}

func (h header) accepts(saved header) error {
	if saved.Optimizer != h.Optimizer {
		return fmt.Errorf("the state is of %q, want one of %q", saved.Optimizer, h.Optimizer)
	}
	describe := func(list []weightEntry, i int) string {
		if i >= len(list) {
			return "no more weights"
		}
		return fmt.Sprintf("%q (%s, %d moments)", list[i].Name, list[i].Type, list[i].Moments)
	}
	for i := range max(len(h.Weights), len(saved.Weights)) {
		if got, want := describe(saved.Weights, i), describe(h.Weights, i); got != want {
			return fmt.Errorf("the state is of another model or choice of weights: it has %s, want %s", got, want)
		}
	}
	if saved.FrozenSum != h.FrozenSum {
		return errors.New("the state is of another model: the weights that are not trained differ")
	}
	return nil
}
