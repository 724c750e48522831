// Package opening lends what the root package has settled, for a model that it was asked to open, to package train.
package opening

import (
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/scheduler"
)

// Draft is a model's bytes and options. The bytes may be mapped, and last only as long as the call that gets them.
type Draft struct {
	Data       []byte
	Importing  onnx.Options
	Scheduling scheduler.Config
	// Read returns a new copy of the model with these outputs, in which some weights have become inputs.
	Read func(outputs, overrides []string) (*onnx.Model, error)
}

// Diversion is part of the root package's settings.
type Diversion struct {
	// Use, unless it is nil, takes the draft in place of the root package, whose model is then empty.
	Use func(Draft) error
}

func (d *Diversion) divert(use func(Draft) error) { d.Use = use }

// Divert returns the root package's Option that sets Use. It is generic because the settings' type has no public name.
func Divert[Option ~func(Settings), Settings interface{ divert(func(Draft) error) }](use func(Draft) error) Option {
	return func(s Settings) { s.divert(use) }
}
