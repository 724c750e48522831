package whole

import (
	"bufio"
	"bytes"
	"io"
	"io/fs"
)

const (
	sector = 512
	// leastGap is the shortest run of zeros that may be a piece of a download that has not come.
	leastGap = 8 * sector
	// leastTail is the same for the end of a file of weights, where a download that goes in order leaves its gap.
	leastTail = 8
)

// zeros returns the bytes of a file that lie in runs of zeros as long as gap, and whether it ends in zeros.
func zeros(fsys fs.FS, name string, gap int64) (inGaps int64, atEnd bool, err error) {
	file, err := fsys.Open(name)
	if err != nil {
		return 0, false, err
	}
	defer file.Close()
	reader := bufio.NewReaderSize(file, 1<<20)
	var run, trailing int64
	var blank [sector]byte
	for {
		block, err := reader.Peek(sector)
		if bytes.Equal(block, blank[:len(block)]) {
			run += int64(len(block))
			trailing += int64(len(block))
		} else {
			if run >= gap {
				inGaps += run
			}
			run, trailing = 0, int64(len(block)-len(bytes.TrimRight(block, "\x00")))
		}
		if err == io.EOF {
			return inGaps, trailing >= leastTail, nil
		}
		if err != nil {
			return 0, false, err
		}
		_, _ = reader.Discard(sector) // they have been peeked at
	}
}
