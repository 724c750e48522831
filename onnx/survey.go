package onnx

import (
	"fmt"

	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/onnx/internal/pb"
)

func (f *file) checkNesting(depth int) error {
	return limits.Check("Nesting", "the nesting of bodies and functions", depth, f.Limits.Nesting)
}

func (f *file) checkExpanded(nodes int) error {
	return limits.Check("ExpandedNodes", "the nodes, with functions expanded,", nodes, f.Limits.ExpandedNodes)
}

// survey walks a graph, its bodies and the functions that they call. It counts the nodes
// that the calls come to, without making them, and lists the operators that nothing serves.
type survey struct {
	*file
	sizes       map[*pb.Function]int // negative while the function is being counted
	unsupported []Unsupported
	places      map[opKey]int // in unsupported
}

func (f *file) survey(main *pb.Graph) ([]Unsupported, error) {
	s := &survey{file: f, sizes: map[*pb.Function]int{}, places: map[opKey]int{}}
	_, err := s.count(main.Nodes, 0)
	return s.unsupported, err
}

func (s *survey) count(nodes []*pb.Node, depth int) (total int, err error) {
	if err := s.checkNesting(depth); err != nil {
		return 0, err
	}
	for _, node := range nodes {
		size, err := s.countCall(node, depth)
		for _, a := range node.Attrs {
			if a.G != nil && err == nil && size <= s.Limits.ExpandedNodes {
				var body int
				body, err = s.count(a.G.Nodes, depth+1)
				size += body
			}
		}
		total += 1 + size
		if err == nil {
			err = s.checkExpanded(total)
		}
		if err != nil {
			return 0, err
		}
	}
	return total, nil
}

func (s *survey) countCall(node *pb.Node, depth int) (size int, err error) {
	key := opKey{domainOf(node.Domain), node.OpType, node.Overload}
	if _, ok := s.importers[opKey{domain: key.domain, name: key.name}]; ok {
		return 0, nil
	}
	function := s.functions[key]
	if function == nil {
		s.noteUnsupported(key, node)
		return 0, nil
	}
	size, counted := s.sizes[function]
	if size < 0 {
		return 0, fmt.Errorf("function %q calls itself, want no recursion", function.Name)
	}
	if !counted {
		s.sizes[function] = -1
		size, err = s.count(function.Nodes, depth+1)
		s.sizes[function] = size
	}
	return size, err
}

func (s *survey) noteUnsupported(key opKey, node *pb.Node) {
	if _, seen := s.places[key]; !seen {
		s.places[key] = len(s.unsupported)
		s.unsupported = append(s.unsupported, Unsupported{Domain: key.domain, Name: key.name, FirstNode: new(scope).nodeName(node)})
	}
	s.unsupported[s.places[key]].Nodes++
}

// bulk returns how many nodes one with long lists counts as, beyond itself, each time that it is imported again.
func bulk(node *pb.Node, attrs []*pb.Attr) int {
	const itemsInANode = 64
	items := len(node.Inputs) + len(node.Outputs) + len(attrs)
	for _, a := range attrs {
		items += len(a.Ints) + len(a.Floats) + len(a.Strings)
		if a.G != nil {
			items += len(a.G.Nodes) + len(a.G.Initializers) + len(a.G.Inputs) + len(a.G.Outputs)
		}
	}
	return items / itemsInANode
}
