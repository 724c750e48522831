package tenonbeam

import (
	"fmt"
	"slices"
	"sync"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/text/embed"
)

var (
	scoreOptions = registry[tenon.Option]{register: "RegisterOptions"}
	embedOptions = registry[embed.Option]{register: "RegisterEmbedOptions"}
)

// RegisterOptions names options for [Config]. Options cannot be sent to a worker,
// so call it from an init function, which each worker runs too. It panics if the name is empty or taken.
func RegisterOptions(name string, options ...tenon.Option) { scoreOptions.add(name, options) }

// RegisterEmbedOptions is [RegisterOptions] for [EmbedConfig].
func RegisterEmbedOptions(name string, options ...embed.Option) { embedOptions.add(name, options) }

// registry holds lists of options by name.
type registry[Option any] struct {
	register string // the function that users call
	lists    sync.Map
}

func (r *registry[Option]) add(name string, options []Option) {
	if name == "" {
		panic("the name of the options is empty")
	}
	if _, taken := r.lists.LoadOrStore(name, slices.Clone(options)); taken {
		panic(fmt.Sprintf("the options %q are registered twice", name))
	}
}

// named returns a copy, to which the caller may append.
func (r *registry[Option]) named(name string) ([]Option, error) {
	if options, ok := r.lists.Load(name); ok {
		return slices.Clone(options.([]Option)), nil
	}
	if name != "" {
		return nil, fmt.Errorf("no options are named %q; call %s from an init function", name, r.register)
	}
	return nil, nil
}
