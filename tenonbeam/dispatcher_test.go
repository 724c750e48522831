//go:build linux && !norunner

package tenonbeam_test

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"

	fnpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/fnexecution_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/util/grpcx"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
)

const (
	sourceURN = "beam:runner:source:v1"
	sinkURN   = "beam:runner:sink:v1"
)

// dispatcher adds what Prism lacks and a cluster's runner has. Prism takes it for its one worker. It hands each
// bundle to one of several worker processes, holds back the output until the bundle has ended, and hands the bundle
// out again if that process dies. Logs and side inputs go straight to Prism, and metrics are dropped.
type dispatcher struct {
	ctx   context.Context
	prism fnpb.BeamFnControlClient
	ready chan *bundle

	mutex    sync.Mutex // guards the map, and sends on the streams
	arriving map[string]*bundle
	control  fnpb.BeamFnControl_ControlClient
	data     fnpb.BeamFnData_DataClient
}

type bundle struct {
	request *fnpb.InstructionRequest
	input   []*fnpb.Elements_Data
}

// dispatch connects to Prism as the worker that it has asked for.
func dispatch(t *testing.T, asked *fnpb.StartWorkerRequest) (*dispatcher, error) {
	conn, err := grpc.NewClient(asked.GetControlEndpoint().GetUrl(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.Close() })
	d := &dispatcher{
		ctx:      grpcx.WriteWorkerID(t.Context(), asked.GetWorkerId()),
		prism:    fnpb.NewBeamFnControlClient(conn),
		ready:    make(chan *bundle, 64), // Prism has at most eight in flight
		arriving: map[string]*bundle{},
	}
	d.control, err = d.prism.Control(d.ctx)
	if err != nil {
		return nil, err
	}
	d.data, err = fnpb.NewBeamFnDataClient(conn).Data(d.ctx)
	if err != nil {
		return nil, err
	}
	go d.receiveRequests()
	go d.receiveInput()
	return d, nil
}

func (d *dispatcher) receiveRequests() {
	for {
		request, err := d.control.Recv()
		if err != nil {
			return
		}
		if request.GetProcessBundle() == nil {
			d.commit(&fnpb.InstructionResponse{InstructionId: request.GetInstructionId(), Error: "there are no reports of progress"}, nil)
			continue
		}
		d.arrive(request.GetInstructionId(), func(b *bundle) { b.request = request })
	}
}

func (d *dispatcher) receiveInput() {
	for {
		elements, err := d.data.Recv()
		if err != nil {
			return
		}
		for _, part := range elements.GetData() {
			d.arrive(part.GetInstructionId(), func(b *bundle) { b.input = append(b.input, part) })
		}
	}
}

// arrive adds to a bundle, and queues it once it is whole.
func (d *dispatcher) arrive(id string, add func(*bundle)) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.arriving[id] == nil {
		d.arriving[id] = new(bundle)
	}
	b := d.arriving[id]
	add(b)
	if b.request != nil && slices.ContainsFunc(b.input, (*fnpb.Elements_Data).GetIsLast) {
		delete(d.arriving, id)
		d.ready <- b
	}
}

// commit gives Prism a bundle's results. If Prism has gone, the job fails and says so.
func (d *dispatcher) commit(response *fnpb.InstructionResponse, output []*fnpb.Elements) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, elements := range output {
		_ = d.data.Send(elements)
	}
	if done := response.GetProcessBundle(); done != nil {
		done.MonitoringData = nil // each process has its own ids for them
	}
	_ = d.control.Send(response)
}

// link is the runner, as one worker process sees it.
type link struct {
	fnpb.UnimplementedBeamFnControlServer
	fnpb.UnimplementedBeamFnDataServer
	dispatcher *dispatcher
	address    string
	opened     chan fnpb.BeamFnData_DataServer
	stream     fnpb.BeamFnData_DataServer // which the worker opens in its first bundle
}

// addLink returns an address for one more worker process.
func (d *dispatcher) addLink(t *testing.T) string {
	l := &link{dispatcher: d, opened: make(chan fnpb.BeamFnData_DataServer, 1)}
	server := grpc.NewServer()
	fnpb.RegisterBeamFnControlServer(server, l)
	fnpb.RegisterBeamFnDataServer(server, l)
	l.address = serve(t, server)
	return l.address
}

func serve(t *testing.T, server *grpc.Server) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err) // this need not be the test's goroutine
	}
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// GetProcessBundleDescriptor returns Prism's, with this link as the way for data.
func (l *link) GetProcessBundleDescriptor(_ context.Context, request *fnpb.GetProcessBundleDescriptorRequest) (*fnpb.ProcessBundleDescriptor, error) {
	descriptor, err := l.dispatcher.prism.GetProcessBundleDescriptor(l.dispatcher.ctx, request)
	for _, transform := range descriptor.GetTransforms() {
		spec := transform.GetSpec()
		if spec.GetUrn() != sourceURN && spec.GetUrn() != sinkURN {
			continue
		}
		var port fnpb.RemoteGrpcPort
		if err := proto.Unmarshal(spec.Payload, &port); err != nil {
			return nil, err
		}
		port.ApiServiceDescriptor.Url = l.address
		spec.Payload, err = proto.Marshal(&port)
		if err != nil {
			return nil, err
		}
	}
	return descriptor, err
}

func (l *link) Data(stream fnpb.BeamFnData_DataServer) error {
	l.opened <- stream
	<-stream.Context().Done()
	return nil
}

func (l *link) Control(control fnpb.BeamFnControl_ControlServer) error {
	for {
		select {
		case <-control.Context().Done():
			return nil
		case b := <-l.dispatcher.ready:
			if err := l.process(control, b); err != nil {
				l.dispatcher.ready <- b
				return err
			}
		}
	}
}

// process runs a bundle on the worker. An error means that the worker has gone, and that nothing is committed.
func (l *link) process(control fnpb.BeamFnControl_ControlServer, b *bundle) error {
	id := b.request.GetProcessBundle().GetProcessBundleDescriptorId()
	descriptor, err := l.GetProcessBundleDescriptor(control.Context(), &fnpb.GetProcessBundleDescriptorRequest{ProcessBundleDescriptorId: id})
	if err != nil {
		return err
	}
	if err := control.Send(b.request); err != nil {
		return err
	}
	if l.stream == nil {
		select {
		case l.stream = <-l.opened:
		case <-control.Context().Done():
			return control.Context().Err()
		}
	}
	if err := l.stream.Send(&fnpb.Elements{Data: b.input}); err != nil {
		return err
	}
	output, err := l.receiveOutput(descriptor)
	if err != nil {
		return err
	}
	response, err := control.Recv()
	if err != nil {
		return err
	}
	l.dispatcher.commit(response, output)
	return nil
}

// receiveOutput reads until each of the bundle's outputs has ended.
func (l *link) receiveOutput(descriptor *fnpb.ProcessBundleDescriptor) (output []*fnpb.Elements, err error) {
	open := 0
	for _, transform := range descriptor.GetTransforms() {
		if transform.GetSpec().GetUrn() == sinkURN {
			open++
		}
	}
	for open > 0 {
		elements, err := l.stream.Recv()
		if err != nil {
			return nil, err
		}
		output = append(output, elements)
		for _, part := range elements.GetData() {
			if part.GetIsLast() {
				open--
			}
		}
	}
	return output, nil
}
