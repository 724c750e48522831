// Package unseal reaches the state that package backend keeps out of its API.
package unseal

import (
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/link"
)

// Frame returns the state of a frame, which is its first field.
func Frame(f *backend.Frame) *link.Frame { return (*link.Frame)(unsafe.Pointer(f)) }

// Node returns what a kernel has asked of a node, which is its first field.
func Node(n *backend.Node) *link.Requests { return (*link.Requests)(unsafe.Pointer(n)) }
