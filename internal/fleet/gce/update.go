package gce

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/gcpapi"
)

const waitGap = 250 * time.Millisecond

// Update starts a change of limits. With the autoscaler off, the floor is the
// hosts that exist. It never changes the mode, nor deletes a host that has a VM.
func (p *Provider) Update(ctx context.Context, u fleet.Update) error {
	ctx, cancel := context.WithTimeout(ctx, gcpapi.CallTimeout)
	defer cancel()

	g, err := p.read(ctx, u.Group)
	if err != nil {
		return fleet.BeforeWrite(err)
	}
	if err := u.Check(g.Group, title(u.Group)); err != nil || g.Limits == u.To {
		return err
	}
	step := g.Range.Step
	switch {
	case u.To != (fleet.Range{Step: step, Most: g.Range.Most, Least: fleet.Limits{Ceiling: step}}).Fit(u.To),
		!g.autoscaled() && u.To.Ceiling != g.Ceiling:
		return fleet.Refuse(fleet.Invalid, "won't set %s to min %d, max %d at %d a host", title(u.Group), u.To.Floor, u.To.Ceiling, step)
	case u.To != g.Range.Fit(u.To):
		return fleet.Refuse(fleet.Changed, "%s now has VMs on %d hosts, and a min of %d", title(u.Group), g.hosts-len(g.empty), g.Floor)
	}

	var operation *compute.Operation
	switch more := u.To.Floor/step - g.hosts; {
	case g.autoscaled():
		return p.setAutoscaler(ctx, g, u)
	case more > 0:
		request := &compute.NodeGroupsAddNodesRequest{AdditionalNodeCount: int64(more)}
		operation, err = p.addNodes(ctx, g.name, requestID(u, "add"), request)
	default:
		operation, err = p.deleteEmpty(ctx, g, -more, u)
	}
	return p.follow(g.name, operation, err)
}

// setAutoscaler leaves the hosts to Google, except under ONLY_SCALE_OUT. There
// Google deletes none, as licences may be tied to them, and scalerd deletes
// only those for which a lowered ceiling has no room.
func (p *Provider) setAutoscaler(ctx context.Context, g nodeGroup, u fleet.Update) error {
	least, most := u.To.Floor/g.Range.Step, u.To.Ceiling/g.Range.Step
	if surplus := g.hosts - most; g.mode == modeOnlyScaleOut && surplus > 0 && u.To.Ceiling < g.Ceiling {
		operation, err := p.deleteEmpty(ctx, g, surplus, u)
		if err := p.follow(g.name, operation, err); err != nil {
			return err
		}
		if g, err = p.await(ctx, g.name, operation.Name); err != nil {
			// Not a refusal: the hosts may be going, and a repeat sets the limits.
			return fmt.Errorf("wait for %s to lose %d empty hosts: %s", title(u.Group), surplus, err.Error())
		}
		if err := u.Check(g.Group, title(u.Group)); err != nil || g.Status == fleet.Failed {
			return err
		}
	}
	patch := &compute.NodeGroup{Fingerprint: g.fingerprint, AutoscalingPolicy: &compute.NodeGroupAutoscalingPolicy{
		Mode: g.mode, MinNodes: int64(least), MaxNodes: int64(most), ForceSendFields: []string{"MinNodes"},
	}}
	operation, err := p.patch(ctx, g.name, requestID(u, "patch"), patch)
	return p.follow(g.name, operation, err)
}

func (p *Provider) deleteEmpty(ctx context.Context, g nodeGroup, hosts int, u fleet.Update) (*compute.Operation, error) {
	request := &compute.NodeGroupsDeleteNodesRequest{Nodes: g.empty[len(g.empty)-hosts:]}
	return p.deleteNodes(ctx, g.name, requestID(u, "delete"), request)
}

// await returns the group once an operation has ended. Wait may return before that.
func (p *Provider) await(ctx context.Context, name, operation string) (nodeGroup, error) {
	for {
		got, err := p.waitFor(ctx, operation)
		if err != nil {
			return nodeGroup{}, err
		}
		if got.Status == "DONE" {
			return p.read(ctx, name)
		}
		time.Sleep(waitGap)
	}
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
