package serve

import (
	"errors"
	"net/http"
	"runtime/debug"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/serve/internal/triton"
	"github.com/tenon/tenon/serve/internal/wire"
)

// These are what both transports say of the server and its models.

type serverMetadata struct {
	Name       string   `pb:"name,1"`
	Version    string   `pb:"version,2"`
	Extensions []string `pb:"extensions,3"`
}

func describeServer(struct{}) (serverMetadata, error) {
	described := serverMetadata{"tenon", "(devel)", []string{
		"binary_tensor_data", "model_configuration", "model_repository", "sequence", "sequence(string_id)", "statistics",
	}}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Version != "" {
				described.Version = module.Version
			}
		}
	}
	return described, nil
}

// modelID names a model, and perhaps one of its versions.
type modelID struct {
	Name    string `pb:"name,1"`
	Version string `pb:"version,2"`
}

func modelIn(r *http.Request) modelID { return modelID{r.PathValue("name"), r.PathValue("version")} }

type modelMetadata struct {
	Name     string                `pb:"name,1"`
	Versions []string              `pb:"versions,2"`
	Platform string                `pb:"platform,3"`
	Inputs   []wire.TensorMetadata `pb:"inputs,4"`
	Outputs  []wire.TensorMetadata `pb:"outputs,5"`
}

func (s *Server) describeModel(id modelID) (modelMetadata, error) {
	e, err := s.find(id)
	if err != nil {
		return modelMetadata{}, err
	}
	defer e.users.Done()
	in := e.newest.Load()
	return modelMetadata{e.Name, s.versionsOf(e.Name), "onnx_onnxv1", in.inputs, in.outputs}, nil
}

func (s *Server) modelConfig(id modelID) (*triton.Config, error) {
	e, err := s.find(id)
	if err != nil {
		return nil, err
	}
	defer e.users.Done()
	in := e.newest.Load()
	return in.config.Completed(triton.Serving{
		Name: e.Name, Inputs: in.inputs, Outputs: in.outputs,
		MaxBatch: in.maxBatch, BatchDelay: in.batchDelay, Idle: in.idle, Stateful: in.isStateful(),
	}), nil
}

type statistics struct {
	Models []triton.Statistics `pb:"model_stats,1"`
}

// statistics gives those of all models if id has no name, and of all versions if it has no version.
func (s *Server) statistics(id modelID) (all statistics, err error) {
	if id.Name != "" {
		e, err := s.find(id)
		if err != nil {
			return all, err
		}
		e.users.Done()
		id.Name = e.Name
	}
	for _, e := range s.endpoints() {
		if id.Name == "" || id.Name == e.Name && (id.Version == "" || id.Version == e.Version) {
			all.Models = append(all.Models, e.tally.Statistics(e.Name, e.Version))
		}
	}
	return all, nil
}

// unready says why the server cannot answer for all of its models, if it cannot.
func (s *Server) unready() error {
	if !s.isOpen() {
		return tenon.ErrClosed
	}
	var faults []error
	for _, e := range s.endpoints() {
		faults = append(faults, e.unready())
	}
	return errors.Join(faults...)
}
