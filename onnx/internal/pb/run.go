package pb

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// An attribute's list is not packed: each element is a field, and trees have hundreds of
// thousands. The methods here take the run of fields that repeat the current one, in a tight
// loop. They stop at anything unusual, which [reader.next] then reads or refuses.

// tag returns the one-byte tag of the current field with the given wire type, which the lists in [fields] all have.
func (r *reader) tag(wire protowire.Type) byte { return byte(protowire.EncodeTag(r.field, wire)) }

func (r *reader) intRun(list []int64) []int64 {
	const more = 0x80
	tag, end, count := r.tag(protowire.VarintType), 0, 0
	for rest := r.rest; end+1 < len(rest) && rest[end] == tag; count++ {
		last := end + 1
		for last < len(rest) && rest[last] >= more {
			last++
		}
		if last == len(rest) || last-end >= binary.MaxVarintLen64 {
			break
		}
		end = last + 1
	}
	list = slices.Grow(list, count)
	for run := r.rest[:end]; len(run) > 0; {
		value, size := uint64(run[1]), 1
		if value >= more {
			value, size = protowire.ConsumeVarint(run[1:])
		}
		list, run = append(list, int64(value)), run[1+size:]
	}
	r.rest = r.rest[end:]
	return list
}

func (r *reader) floatRun(list []float32) []float32 {
	const size = 5
	tag, rest, count := r.tag(protowire.Fixed32Type), r.rest, 0
	for (count+1)*size <= len(rest) && rest[count*size] == tag {
		count++
	}
	list = slices.Grow(list, count)
	for i := range count {
		list = append(list, math.Float32frombits(binary.LittleEndian.Uint32(rest[i*size+1:])))
	}
	r.rest = rest[count*size:]
	return list
}

// stringRun copies the run once, and cuts its strings from that.
func (r *reader) stringRun(list []string) []string {
	tag, end, count := r.tag(protowire.BytesType), 0, 0
	for rest := r.rest; end+1 < len(rest) && rest[end] == tag && rest[end+1] <= math.MaxInt8; count++ {
		next := end + 2 + int(rest[end+1])
		if next > len(rest) {
			break
		}
		end = next
	}
	list = slices.Grow(list, count)
	for run := string(r.rest[:end]); run != ""; {
		size := 2 + int(run[1])
		list, run = append(list, run[2:size]), run[size:]
	}
	r.rest = r.rest[end:]
	return list
}
