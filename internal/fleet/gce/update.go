package gce

import (
	"context"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/gcpapi"
)

// Update starts a change of limits. With the autoscaler off, the floor is the
// hosts that exist. It never changes the mode, nor deletes a host that has a VM.
func (p *Provider) Update(ctx context.Context, u fleet.Update) error {
	ctx, cancel := context.WithTimeout(ctx, gcpapi.CallTimeout)
	defer cancel()

	g, err := p.read(ctx, u.Group)
	if err != nil {
		return fleet.BeforeWrite(err)
	}
	if err := u.Check(g.Group, title(u.Group)); err != nil {
		return err
	}
	if len(u.Hosts) > 0 {
		if slices.ContainsFunc(u.Hosts, func(host string) bool { return !slices.Contains(g.Vacant, host) }) {
			return fleet.Refuse(fleet.Changed, "%s now needs some of the hosts %v", title(u.Group), u.Hosts)
		}
		return p.deleteHosts(ctx, u, u.Hosts)
	}
	if g.Limits == u.To {
		return nil
	}
	step := g.Range.Step
	switch {
	case u.To != (fleet.Range{Step: step, Most: g.Range.Most, Least: fleet.Limits{Ceiling: step}}).Fit(u.To),
		!g.autoscaled() && u.To.Ceiling != g.Ceiling:
		return fleet.Refuse(fleet.Invalid, "won't set %s to min %d, max %d at %d a host", title(u.Group), u.To.Floor, u.To.Ceiling, step)
	case u.To != g.Range.Fit(u.To):
		return fleet.Refuse(fleet.Changed, "%s now has %d hosts, %d of them with VMs", title(u.Group), g.hosts, g.hosts-len(g.empty))
	}

	switch more := u.To.Floor/step - g.hosts; {
	case g.autoscaled():
		patch := &compute.NodeGroup{Fingerprint: g.fingerprint, AutoscalingPolicy: &compute.NodeGroupAutoscalingPolicy{
			Mode: g.mode, MinNodes: int64(u.To.Floor / step), MaxNodes: int64(u.To.Ceiling / step), ForceSendFields: []string{"MinNodes"},
		}}
		operation, err := p.patch(ctx, g.name, requestID(u, "patch"), patch)
		return p.follow(g.name, operation, err)
	case more > 0:
		operation, err := p.addNodes(ctx, g.name, requestID(u, "add"), &compute.NodeGroupsAddNodesRequest{AdditionalNodeCount: int64(more)})
		return p.follow(g.name, operation, err)
	default:
		return p.deleteHosts(ctx, u, g.lastEmpty(-more))
	}
}

func (p *Provider) deleteHosts(ctx context.Context, u fleet.Update, hosts []string) error {
	operation, err := p.deleteNodes(ctx, u.Group, requestID(u, "delete"), &compute.NodeGroupsDeleteNodesRequest{Nodes: hosts})
	return p.follow(u.Group, operation, err)
}

// follow has later reads report on an operation.
func (p *Provider) follow(name string, operation *compute.Operation, err error) error {
	if err == nil && (operation == nil || operation.Name == "") {
		err = gcpapi.ErrEmptyReply
	}
	if err != nil {
		return gcpapi.Explain("update "+title(name), err)
	}
	p.started.Set(name, operation.Name)
	return nil
}

// requestID makes the token a UUID, which is all that Compute Engine takes.
func requestID(u fleet.Update, call string) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(u.Token+call)).String()
}
