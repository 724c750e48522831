package cuda

import (
	"github.com/tenon/tenon/backend/cuda/internal/ptx"
	"github.com/tenon/tenon/backend/internal/gpu"
)

func (d *driver) Traits() gpu.Traits {
	traits := ptx.Traits
	traits.Units = d.device.Units
	return traits
}

func (d *driver) Function(p *gpu.Program, entry string) (any, error) {
	return d.function(p.Name, entry, func() (string, error) { return ptx.Load(p) })
}
