package onnx

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/tenon/tenon/onnx/internal/pb"
)

// importProducer imports the node that gives a name. A body that reads an earlier node's output
// recurses through here, so a long chain of them moves to fresh stacks, of which none overflows.
func (s *scope) importProducer(node *pb.Node) (err error) {
	const levelsOfAStack = 16
	s.file.chain++
	defer func() { s.file.chain-- }()
	if s.file.chain%levelsOfAStack != 0 {
		return s.importWithInputs(node)
	}
	var group sync.WaitGroup
	group.Go(func() {
		debug.SetPanicOnFault(true) // the file may be mapped, and cut short
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%s: panic: %v", s.describe(node), cause)
			}
		}()
		err = s.importWithInputs(node)
	})
	group.Wait()
	return err
}

// importWithInputs imports a node after those that it reads, without recursion: a chain may be a million long.
// It remembers a failure, since an If tries twice, and a chain of them would double the tries at each.
func (s *scope) importWithInputs(last *pb.Node) error {
	type visit struct {
		node *pb.Node
		next int // of its inputs
	}
	var path []visit
	enter := func(node *pb.Node) error {
		if s.importing[node] {
			return fmt.Errorf("%s depends on its own output, want a graph without cycles", s.describe(node))
		}
		s.importing[node], path = true, append(path, visit{node: node})
		return nil
	}
	err := s.fault
	if err == nil {
		err = enter(last)
	}
	for err == nil && len(path) > 0 {
		top := &path[len(path)-1]
		if top.next == len(top.node.Inputs) {
			err = s.importNode(top.node)
			delete(s.importing, top.node)
			path = path[:len(path)-1]
			continue
		}
		name := top.node.Inputs[top.next]
		top.next++
		if _, defined := s.values[name]; !defined && name != "" && s.producers[name] != nil {
			err = enter(s.producers[name])
		}
	}
	if err == nil {
		return nil
	}
	// The nodes whose bodies read this one's output have no fault of their own to add.
	s.fault = cmp.Or(s.fault, err)
	return s.fault
}

// admit counts a node that is about to be imported. Bodies may be imported several times, which no count of the file shows.
func (f *file) admit(node *pb.Node, attrs []*pb.Attr, repeatable bool) error {
	select {
	case <-f.Done:
		return context.Canceled
	default:
	}
	f.nodes++
	if repeatable {
		if f.seen[node] {
			f.nodes += bulk(node, attrs)
		}
		f.seen[node] = true
	}
	return f.checkExpanded(f.nodes)
}
