package backend

// InSpan returns where input i is on the device. It is the zero span if the input is absent
// or empty, or decides dims (it has a "!" in the signature; its contents are in the [Node]).
// An offset is a multiple of the element's size, and perhaps of nothing larger.
func (f *Frame) InSpan(i int) Span { return f.cell(f.state.In, i).Remote }

// OutSpan returns where output i is on the device, or the zero span if it is empty or nobody wants it.
func (f *Frame) OutSpan(i int) Span { return f.cell(f.state.Out, i).Remote }

// Launch gives work to the step's device, after that of earlier calls, and keeps its lists.
//
// A step on a device does nothing else: it cannot see elements, and its work
// may be recorded and replayed without it. The dims of its outputs must not depend on data.
func (f *Frame) Launch(work Work) error { return f.state.Queue.Launch(work) }

// Span returns the scratch of a step on a device. Its offset is a multiple of 64.
func (s Scratch[T]) Span(f *Frame) Span {
	if s.count == 0 {
		return Span{}
	}
	return f.state.RemoteScratch.Part(s.offset, s.stride)
}

// MayFail says, in Bind, that work on a device can meet bad data, such as an index that is out
// of range. The work must then stay within its spans, and report it in [Frame.FaultSpan].
// The run fails with what explain makes of the reported value.
func (n *Node) MayFail(explain func(value int64) error) { n.requests.Explain = explain }

// FaultSpan returns two int64s, aligned and zero, for a step that has called [Node.MayFail].
// Work that fails sets the first to 1, and the second to the value at fault.
func (f *Frame) FaultSpan() Span { return f.state.Fault }
