package command

import (
	"errors"
	"strconv"
	"strings"
)

// byteSize is the value of a flag such as 512MiB. It is 0 if the flag is not given.
type byteSize int64

var byteUnits = map[string]float64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

func (b *byteSize) Set(text string) error {
	text = strings.ToLower(text)
	digits := strings.TrimRight(text, "kmgtib")
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if bytes := number * byteUnits[text[len(digits):]]; err == nil && bytes >= 1 && bytes < 1<<62 {
		*b = byteSize(bytes)
		return nil
	}
	return errors.New("want a positive size, such as 512MiB, 1.5GB or 4096")
}

func (b *byteSize) String() string { return strconv.FormatInt(int64(*b), 10) }

func (*byteSize) Type() string { return "SIZE" }
