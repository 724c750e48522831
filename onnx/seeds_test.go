package onnx_test

import (
	"archive/zip"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/randgraph"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/tensor"
)

var seedFile = flag.String("seeds", "testdata/seeds.zip", "small valid models, each of whose inputs has its value in an initializer of the same name")

// seed is a valid model and its inputs.
type seed struct {
	name string
	file []byte
	in   tenon.Values
}

// corpus is the seeds, and what they show of each operator.
type corpus struct {
	seeds []seed
	attrs map[string][]*pb.Attr
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// seeds returns the project's own models, and those of ONNX's suite where the cache has it.
var seeds = sync.OnceValue(func() corpus {
	c := corpus{seeds: slices.Concat(storedSeeds(), drawnSeeds(), suiteSeeds()), attrs: map[string][]*pb.Attr{}}
	for _, s := range c.seeds {
		for _, node := range allNodes(s.decode().Graph) {
			c.attrs[node.OpType] = append(c.attrs[node.OpType], node.Attrs...)
		}
	}
	return c
})

func (s seed) decode() *pb.Model {
	model, err := pb.DecodeModel(s.file)
	check(err)
	return model
}

func allNodes(g *pb.Graph) []*pb.Node {
	nodes := slices.Clone(g.Nodes)
	for _, node := range g.Nodes {
		for _, a := range node.Attrs {
			if a.G != nil {
				nodes = append(nodes, allNodes(a.G)...)
			}
		}
	}
	return nodes
}

func storedSeeds() (list []seed) {
	archive, err := zip.OpenReader(*seedFile)
	check(err)
	defer archive.Close()
	for _, entry := range archive.File {
		s := seed{name: entry.Name, in: tenon.Values{}}
		s.file, err = fs.ReadFile(archive, entry.Name)
		check(err)
		model := s.decode()
		model.Graph.Initializers = slices.DeleteFunc(model.Graph.Initializers, func(t *pb.Tensor) bool {
			if slices.ContainsFunc(model.Graph.Inputs, func(input *pb.ValueInfo) bool { return input.Name == t.Name }) {
				s.in[t.Name], err = t.Value()
				check(err)
			}
			return s.in[t.Name] != nil
		})
		s.file = model.Encode()
		list = append(list, s)
	}
	return list
}

// drawnSeeds are whole networks, which reach the rewrites and the fused kernels.
func drawnSeeds() (list []seed) {
	for _, network := range randgraph.Networks {
		for i := range 24 {
			g := network.Draw(i)
			list = append(list, seed{network.Name, g.Bytes(), maps.Clone(g.Feeds)})
		}
	}
	return list
}

func suiteSeeds() (list []seed) {
	const small = 64 << 10
	found, _ := cases.Find(filepath.Join(cases.Cache(), "onnx")) // it may be absent
	for _, c := range found {
		if strings.Contains(c.Name(), "_expanded") {
			continue // these repeat the simple operators
		}
		s := seed{name: c.Name()}
		var err error
		s.file, err = os.ReadFile(c.Model())
		check(err)
		model, err := tenon.OpenBytes(s.file, tenon.NoRewrites())
		if err != nil {
			continue // see docs/conformance.md
		}
		s.in, err = c.Inputs(0, model.Inputs())
		check(err)
		check(model.Close())
		size := len(s.file)
		for _, v := range s.in {
			if t, ok := v.(*tensor.Tensor); ok {
				size += len(t.Bytes())
			}
		}
		if size <= small {
			list = append(list, s)
		}
	}
	return list
}
