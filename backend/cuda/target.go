package cuda

import (
	"github.com/tenon/tenon/backend/cuda/internal/ptx"
	"github.com/tenon/tenon/backend/internal/gpu"
)

func (d *driver) Traits() gpu.Traits {
	return ptx.Traits(10*d.device.Major+d.device.Minor, d.device.Units)
}

func (d *driver) Function(p *gpu.Program, entry string) (any, error) {
	return d.function(p.Name, entry, func() (string, error) { return ptx.Load(p) })
}
