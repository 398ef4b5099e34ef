// Package gkeawstest is a stand-in for the node pools of GKE on AWS, over gRPC.
// A maximum lowered under the pool's size ends the oldest nodes, busy or not.
package gkeawstest

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"testing"
	"time"

	pb "cloud.google.com/go/gkemulticloud/apiv1/gkemulticloudpb"
	lro "cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/gcpapi/gcptest"
	"scalerd/internal/fleet/standin"
)

// Where every stand-in's pools are.
const (
	Project  = "research"
	Location = "us-east4"
	Cluster  = "slinky"

	pools = "projects/" + Project + "/locations/" + Location + "/awsClusters/" + Cluster + "/awsNodePools"
)

// Pool is a node pool.
type Pool struct {
	Name string
	fleet.Limits
	LeastFloor int      // 1 by Google's API reference, and 0 by its guide
	Errors     []string // make it DEGRADED
	// Boot and Halt, if set, start and end a node's machine. They must not call the stand-in.
	Boot, Halt func(node string)
}

// Server is a running stand-in.
type Server struct {
	*standin.Desk
	pb.UnimplementedAwsClustersServer
	lro.UnimplementedOperationsServer
	Env []string // points a client at it

	pools      map[string]*pool
	operations map[string]*lro.Operation
	failure    string // for the next operation
	serial     int
}

type pool struct {
	Pool
	nodes       []string
	revision    int
	reconciling bool
}

// Start serves the pools until the test ends. Each update takes at least so long.
func Start(t testing.TB, takes time.Duration, specs ...Pool) *Server {
	t.Helper()
	s := &Server{Desk: standin.NewDesk(t, takes), pools: map[string]*pool{}, operations: map[string]*lro.Operation{}}
	for _, spec := range specs {
		s.pools[spec.Name] = &pool{Pool: spec}
		s.SetLimits(spec.Name, spec.Limits)
	}
	service := grpc.NewServer(grpc.UnaryInterceptor(s.receive))
	pb.RegisterAwsClustersServer(service, s)
	lro.RegisterOperationsServer(service, s)
	url, env := gcptest.Serve(t, service)
	s.Env = append(env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_GKEMULTICLOUD="+url+"/")
	return s
}

// Pool returns a pool's limits and nodes.
func (s *Server) Pool(name string) (fleet.Limits, []string) {
	s.Lock()
	defer s.Unlock()
	return s.pools[name].Limits, slices.Clone(s.pools[name].nodes)
}

// SetLimits changes a pool as a person at the console would.
func (s *Server) SetLimits(name string, to fleet.Limits) {
	s.Lock()
	defer s.Unlock()
	s.resize(s.pools[name], to)
}

// FailNext makes the next update end with an error, changing nothing.
func (s *Server) FailNext(message string) {
	s.Lock()
	defer s.Unlock()
	s.failure = message
}

// Autoscale is a pass of the cluster autoscaler: it removes nodes above the
// minimum, but for those whose pods are protected.
func (s *Server) Autoscale(name string, protected func(node string) bool) {
	s.Lock()
	defer s.Unlock()
	p := s.pools[name]
	for _, node := range slices.Clone(p.nodes) {
		if len(p.nodes) > p.Floor && !protected(node) {
			p.remove(node)
		}
	}
}

func (p *pool) remove(node string) {
	if p.nodes = slices.DeleteFunc(p.nodes, func(other string) bool { return other == node }); p.Halt != nil {
		p.Halt(node)
	}
}

func (s *Server) resize(p *pool, to fleet.Limits) {
	p.Limits = to
	p.revision++
	for len(p.nodes) > to.Ceiling {
		p.remove(p.nodes[0])
	}
	for len(p.nodes) < to.Floor {
		s.serial++
		if p.nodes = append(p.nodes, fmt.Sprintf("ip-10-0-0-%d", s.serial)); p.Boot != nil {
			p.Boot(p.nodes[len(p.nodes)-1])
		}
	}
}

var permissions = map[string]string{
	"GetAwsNodePool":    "gkemulticloud.awsNodePools.get",
	"UpdateAwsNodePool": "gkemulticloud.awsNodePools.update",
	"GetOperation":      "gkemulticloud.operations.get",
}

func (s *Server) receive(ctx context.Context, request any, info *grpc.UnaryServerInfo, answer grpc.UnaryHandler) (any, error) {
	s.Lock()
	defer s.Unlock()
	switch s.Receive(permissions[path.Base(info.FullMethod)]) {
	case standin.Denied:
		return nil, status.Error(codes.PermissionDenied, "permission denied")
	case standin.Throttled:
		return nil, status.Error(codes.ResourceExhausted, "too many requests a minute")
	case standin.Nonsense:
		return &pb.AwsNodePool{}, nil
	case standin.LostReply:
		_, _ = answer(ctx, request) // whatever it was, it is lost
		return nil, status.Error(codes.Unavailable, "connection reset")
	default:
		return answer(ctx, request)
	}
}

func (s *Server) find(name string) (*pool, error) {
	if p := s.pools[path.Base(name)]; p != nil && path.Dir(name) == pools {
		return p, nil
	}
	return nil, status.Errorf(codes.NotFound, "%s not found", name)
}

// GetAwsNodePool is the service's call.
func (s *Server) GetAwsNodePool(_ context.Context, in *pb.GetAwsNodePoolRequest) (*pb.AwsNodePool, error) {
	p, err := s.find(in.GetName())
	if err != nil {
		return nil, err
	}
	out := &pb.AwsNodePool{
		Name: in.GetName(), State: pb.AwsNodePool_RUNNING, Etag: strconv.Itoa(p.revision), Reconciling: p.reconciling,
		Autoscaling: &pb.AwsNodePoolAutoscaling{MinNodeCount: int32(p.Floor), MaxNodeCount: int32(p.Ceiling)},
	}
	for _, message := range p.Errors {
		out.State, out.Errors = pb.AwsNodePool_DEGRADED, append(out.Errors, &pb.AwsNodePoolError{Message: message})
	}
	return out, nil
}

// UpdateAwsNodePool is the service's call. A mask beyond the limits, which
// could replace running nodes, fails the test.
func (s *Server) UpdateAwsNodePool(_ context.Context, in *pb.UpdateAwsNodePoolRequest) (*lro.Operation, error) {
	p, err := s.find(in.GetAwsNodePool().GetName())
	if err != nil {
		return nil, err
	}
	to, asked := p.Limits, in.GetAwsNodePool().GetAutoscaling()
	for _, field := range in.GetUpdateMask().GetPaths() {
		switch field {
		case "autoscaling.min_node_count":
			to.Floor = int(asked.GetMinNodeCount())
		case "autoscaling.max_node_count":
			to.Ceiling = int(asked.GetMaxNodeCount())
		default:
			s.T.Errorf("an update of pool %s carries %s", p.Name, field)
		}
	}
	switch {
	case in.GetAwsNodePool().GetEtag() != strconv.Itoa(p.revision):
		return nil, status.Error(codes.Aborted, "the etag is stale")
	case p.reconciling:
		return nil, status.Error(codes.FailedPrecondition, "another operation is in progress")
	case to.Floor < p.LeastFloor || to.Floor > to.Ceiling || to.Ceiling > config.MaxGKEAWSNodes:
		return nil, status.Error(codes.InvalidArgument, "min_node_count or max_node_count is out of range")
	}
	result, err := anypb.New(in.GetAwsNodePool())
	if err != nil {
		return nil, err
	}
	operation, failure := &lro.Operation{Name: fmt.Sprintf("operations/%d", len(s.operations))}, s.failure
	s.operations[operation.Name], s.failure, p.reconciling = operation, "", true
	s.Later(func() {
		if operation.Done, p.reconciling = true, false; failure != "" {
			operation.Result = &lro.Operation_Error{Error: status.New(codes.Internal, failure).Proto()}
			return
		}
		operation.Result = &lro.Operation_Response{Response: result}
		s.resize(p, to)
	})
	return proto.CloneOf(operation), nil
}

// GetOperation is the service's call.
func (s *Server) GetOperation(_ context.Context, in *lro.GetOperationRequest) (*lro.Operation, error) {
	if operation := s.operations[in.GetName()]; operation != nil {
		return proto.CloneOf(operation), nil
	}
	return nil, status.Error(codes.NotFound, "no such operation")
}
