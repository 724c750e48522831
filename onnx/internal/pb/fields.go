package pb

// fields has, at each field's number, a pointer to where its value is kept. One such table both reads and writes a message.
type fields []any

func (m *Model) fields() fields {
	return fields{
		1: &m.IRVersion, 2: &m.ProducerName, 3: &m.ProducerVersion, 4: &m.Domain, 5: &m.Version,
		6: &m.Doc, 7: &m.Graph, 8: &m.Opsets, 14: &m.Metadata, 25: &m.Functions,
	}
}

func (o *Opset) fields() fields { return fields{1: &o.Domain, 2: &o.Version} }

func (f *Function) fields() fields {
	return fields{1: &f.Name, 4: &f.Inputs, 5: &f.Outputs, 6: &f.AttrNames, 7: &f.Nodes, 9: &f.Opsets, 10: &f.Domain, 11: &f.Defaults, 13: &f.Overload}
}

func (g *Graph) fields() fields {
	return fields{1: &g.Nodes, 2: &g.Name, 5: &g.Initializers, 11: &g.Inputs, 12: &g.Outputs, 15: &g.Sparse}
}

func (n *Node) fields() fields {
	return fields{1: &n.Inputs, 2: &n.Outputs, 3: &n.Name, 4: &n.OpType, 5: &n.Attrs, 7: &n.Domain, 8: &n.Overload}
}

func (a *Attr) fields() fields {
	return fields{1: &a.Name, 2: &a.F, 3: &a.I, 4: &a.S, 5: &a.T, 6: &a.G, 7: &a.Floats, 8: &a.Ints, 9: &a.Strings, 14: &a.Type, 21: &a.Ref, 22: &a.Sparse}
}

func (v *ValueInfo) fields() fields { return fields{1: &v.Name, 2: &v.Type} }

func (s *SparseTensor) fields() fields { return fields{1: &s.Values, 2: &s.Indices, 3: &s.Dims} }
