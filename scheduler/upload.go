package scheduler

import "github.com/tenon/tenon/backend"

// upload writes a constant to a device. Borrowed bytes go through a copy: if their file is cut
// short, Go can recover from its own fault in reading them, but one in a driver ends the process.
func (c *compiler) upload(to *deviceState, span backend.Span, data []byte) error {
	if c.contents == nil || !c.contents.Holds(data) {
		return to.Write(span, data)
	}
	for at := 0; at < len(data); at += copyChunk {
		c.staging = append(c.staging[:0], data[at:min(at+copyChunk, len(data))]...)
		if err := to.Write(span.Part(at, len(c.staging)), c.staging); err != nil {
			return err
		}
	}
	return nil
}
