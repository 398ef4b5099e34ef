package gce

import (
	"context"

	"google.golang.org/api/compute/v1"

	"scalerd/internal/config"
)

// write starts an operation on a group. The id is the same for every try.
type write[Request any] func(ctx context.Context, group, id string, r *Request) (*compute.Operation, error)

// calls hides the client in closures. Once its type can be reached from an
// interface, the linker keeps all of Compute Engine's API, some 15 MB.
type calls struct {
	get          func(ctx context.Context, group string) (*compute.NodeGroup, error)
	hosts        func(ctx context.Context, group string) ([]*compute.NodeGroupNode, error)
	patch        write[compute.NodeGroup]
	addNodes     write[compute.NodeGroupsAddNodesRequest]
	deleteNodes  write[compute.NodeGroupsDeleteNodesRequest]
	getOperation func(ctx context.Context, operation string) (*compute.Operation, error)
}

func newCalls(s *compute.Service, c config.GCE) calls {
	return calls{
		get: func(ctx context.Context, group string) (*compute.NodeGroup, error) {
			return s.NodeGroups.Get(c.Project, c.Zone, group).Context(ctx).Do()
		},
		hosts: func(ctx context.Context, group string) (hosts []*compute.NodeGroupNode, err error) {
			err = s.NodeGroups.ListNodes(c.Project, c.Zone, group).Pages(ctx, func(page *compute.NodeGroupsListNodes) error {
				hosts = append(hosts, page.Items...)
				return nil
			})
			return hosts, err
		},
		patch: func(ctx context.Context, group, id string, r *compute.NodeGroup) (*compute.Operation, error) {
			return s.NodeGroups.Patch(c.Project, c.Zone, group, r).RequestId(id).Context(ctx).Do()
		},
		addNodes: func(ctx context.Context, group, id string, r *compute.NodeGroupsAddNodesRequest) (*compute.Operation, error) {
			return s.NodeGroups.AddNodes(c.Project, c.Zone, group, r).RequestId(id).Context(ctx).Do()
		},
		deleteNodes: func(ctx context.Context, group, id string, r *compute.NodeGroupsDeleteNodesRequest) (*compute.Operation, error) {
			return s.NodeGroups.DeleteNodes(c.Project, c.Zone, group, r).RequestId(id).Context(ctx).Do()
		},
		getOperation: func(ctx context.Context, operation string) (*compute.Operation, error) {
			return s.ZoneOperations.Get(c.Project, c.Zone, operation).Context(ctx).Do()
		},
	}
}
