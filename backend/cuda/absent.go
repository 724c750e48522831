//go:build !cuda

package cuda

import (
	"fmt"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/internal/gpu"
)

var errNotBuilt = fmt.Errorf("%w: this build leaves it out; with a C compiler and the CUDA 12 toolkit installed, build with -tags cuda, "+
	"as in: go install -tags cuda github.com/tenon/tenon/cmd/tenon@latest", ErrUnavailable)

func discover() ([]*Device, error) { return nil, errNotBuilt }

func open(*Device) (*backend.Device, gpu.Target, error) { return nil, nil, errNotBuilt }
