package movement

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

func bindTranspose(op operator.Transpose, n *backend.Node) (backend.Step, error) {
	return bindPermutation(n, n.In[0].Dims(), op.Perm...), nil
}

func bindDepthToSpace(op operator.DepthToSpace, n *backend.Node) (backend.Step, error) {
	dims, block := n.In[0].Dims(), op.Block
	batch, channels, height, width := dims[0], dims[1]/(block*block), dims[2], dims[3]
	if op.ChannelsFirst {
		return bindPermutation(n, []int{batch, channels, block, block, height, width}, 0, 1, 4, 2, 5, 3), nil
	}
	return bindPermutation(n, []int{batch, block, block, channels, height, width}, 0, 3, 4, 1, 5, 2), nil
}

func bindSpaceToDepth(op operator.SpaceToDepth, n *backend.Node) (backend.Step, error) {
	dims, block := n.In[0].Dims(), op.Block
	return bindPermutation(n, []int{dims[0], dims[1], dims[2] / block, block, dims[3] / block, block}, 0, 3, 5, 1, 2, 4), nil
}

// bindPermutation transposes the input as if it had the given dims. No perm reverses them.
func bindPermutation(n *backend.Node, dims []int, perm ...int) backend.Step {
	source, axes := denseAxes(dims, dims), make([]axis, len(dims))
	for i, dst := len(dims)-1, 1; i >= 0; i-- {
		from := len(dims) - 1 - i
		if len(perm) > 0 {
			from = perm[i]
		}
		axes[i] = axis{dims[from], dst, source[from].src}
		dst *= dims[from]
	}
	return bindMoves(n, move{axes: axes})
}
