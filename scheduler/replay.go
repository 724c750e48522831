package scheduler

import (
	"slices"

	"github.com/tenon/tenon/backend"
)

// maxReplays bounds the bindings whose recordings a runner keeps. A server's batches come in a few sizes, in any order.
const maxReplays = 8

// replay is what a runner has recorded for one binding. It holds while the values lie where they did.
type replay struct {
	binding    *binding
	repeated   bool                 // the binding has run before
	recordings []*backend.Recording // by stretch, from its second run on
}

func (r *replay) forget() {
	for _, recording := range r.recordings {
		recording.Free()
	}
	r.recordings, r.repeated = nil, false
}

// replays has the present binding's last, after those that were used before it.
type replays []replay

func (list replays) present() *replay { return &list[len(list)-1] }

func (list *replays) turnTo(b *binding) {
	next := replay{binding: b}
	if at := slices.IndexFunc(*list, func(r replay) bool { return r.binding == b }); at >= 0 {
		next = (*list)[at]
		*list = slices.Delete(*list, at, at+1)
	} else if len(*list) == maxReplays {
		(*list)[0].forget()
		*list = slices.Delete(*list, 0, 1)
	}
	*list = append(*list, next)
}

func (list replays) forget() {
	for i := range list {
		list[i].forget()
	}
}
