package train

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/tenon/tenon/operator/descent"
)

// Optimizer is [SGD] or [AdamW].
type Optimizer interface {
	rule() (descent.Rule, error)
}

// SGD is stochastic gradient descent, as PyTorch defines it.
type SGD struct {
	Rate        float64 // it must be given
	Momentum    float64
	Nesterov    bool
	WeightDecay float64 // this times the weight is added to its gradient
}

func (o SGD) rule() (descent.Rule, error) {
	if o.Nesterov && o.Momentum == 0 {
		return descent.Rule{}, errors.New("SGD has Nesterov set and no Momentum, want both or neither")
	}
	return descent.Rule{Rate: o.Rate, Decay: o.WeightDecay, Beta1: o.Momentum, Nesterov: o.Nesterov}, wantFraction("Momentum", o.Momentum)
}

// AdamW is Adam with decoupled weight decay, as PyTorch defines it.
type AdamW struct {
	Rate         float64 // 0.001 if it is 0
	Beta1, Beta2 float64 // 0.9 and 0.999 if they are 0
	Epsilon      float64 // 1e-8 if it is 0
	WeightDecay  float64 // none if it is 0; PyTorch's default is 0.01
}

func (o AdamW) rule() (descent.Rule, error) {
	r := descent.Rule{
		Rate: cmp.Or(o.Rate, 1e-3), Decay: o.WeightDecay,
		Beta1: cmp.Or(o.Beta1, 0.9), Beta2: cmp.Or(o.Beta2, 0.999), Epsilon: cmp.Or(o.Epsilon, 1e-8),
	}
	const leastEpsilon = 1e-30 // float32 must hold it, or a weight with no gradient would get 0/0
	if !isSize(r.Epsilon) || r.Epsilon < leastEpsilon {
		return r, fmt.Errorf("the optimiser's Epsilon is %v, want a finite number from %v up", r.Epsilon, leastEpsilon)
	}
	return r, errors.Join(wantFraction("Beta1", r.Beta1), wantFraction("Beta2", r.Beta2))
}

func (c Config) rule() (descent.Rule, error) {
	if c.Optimizer == nil {
		return descent.Rule{}, errors.New("the configuration has no Optimizer, want SGD or AdamW")
	}
	r, err := c.Optimizer.rule()
	r.MaxNorm = c.MaxNorm
	switch {
	case err != nil:
	case !isSize(r.Rate) || r.Rate == 0:
		err = fmt.Errorf("the optimiser's Rate is %v, want a finite number above 0", r.Rate)
	case !isSize(r.Decay):
		err = fmt.Errorf("the optimiser's WeightDecay is %v, want a finite number that is not negative", r.Decay)
	case !isSize(r.MaxNorm):
		err = fmt.Errorf("MaxNorm is %v, want a finite number that is not negative", r.MaxNorm)
	}
	return r, err
}

func isSize(x float64) bool { return x >= 0 && x <= math.MaxFloat32 }

func wantFraction(name string, x float64) error {
	if x >= 0 && x < 1 {
		return nil
	}
	return fmt.Errorf("the optimiser's %s is %v, want a number from 0 up to 1", name, x)
}
