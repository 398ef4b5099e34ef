package eks

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
)

// Read returns the named node groups. It asks EKS before Auto Scaling, so that
// the sizes are never older than the end of an update.
func (p *Provider) Read(ctx context.Context, names []string) (fleet.Fleet, error) {
	ctx, cancel := context.WithTimeout(ctx, awsapi.CallTimeout)
	defer cancel()
	f := fleet.ReadEach(names, func(name string) (fleet.Group, error) { return p.describe(ctx, name) })
	var under []string
	for _, name := range names {
		if f.Groups[name].Err == nil {
			under = append(under, p.under.Get(name))
		}
	}
	scaling, err := p.scaling.Read(ctx, under)
	if err != nil {
		return fleet.Fleet{}, err
	}
	for name, managed := range f.Groups {
		if managed.Err == nil {
			f.Groups[name] = merge(managed, scaling.Groups[p.under.Get(name)])
		}
	}
	return f, nil
}

// merge lays what EKS says of a group over its Auto Scaling group.
func merge(managed, g fleet.Group) fleet.Group {
	if g.Err != nil {
		return g
	}
	if g.Status == fleet.Ready {
		g.Status, g.Detail = managed.Status, managed.Detail
	}
	g.Strategy = "" // EKS's to choose
	g.Range.Least.Ceiling = 1
	g.Warnings = append(managed.Warnings, g.Warnings...)
	return g
}

// describe returns the status and warnings that EKS has for a group, with the
// size that it last copied.
func (p *Provider) describe(ctx context.Context, name string) (g fleet.Group, err error) {
	if g.Status, g.Detail, err = p.progress(ctx, name); err != nil {
		return fleet.Group{}, err
	}
	out, err := p.describeGroup(ctx, &api.DescribeNodegroupInput{ClusterName: &p.cluster, NodegroupName: &name})
	if err == nil && (out.Nodegroup == nil || out.Nodegroup.ScalingConfig == nil) {
		err = awsapi.ErrEmptyReply
	}
	if err != nil {
		return fleet.Group{}, faults.Explain("read "+title(name), err)
	}
	n := out.Nodegroup
	if n.Resources == nil || len(n.Resources.AutoScalingGroups) != 1 {
		return fleet.Group{}, fleet.Refuse(fleet.Unsupported, "%s is %s and doesn't have exactly one Auto Scaling group: wait for it, or create it again", title(name), n.Status)
	}
	p.under.Set(name, aws.ToString(n.Resources.AutoScalingGroups[0].Name))
	g.Size, g.Warnings = int(aws.ToInt32(n.ScalingConfig.DesiredSize)), warnings(n)
	switch n.Status {
	case types.NodegroupStatusActive:
	case types.NodegroupStatusDegraded: // it may stay so until a launch succeeds
	case types.NodegroupStatusUpdating:
		g.Status, g.Detail = fleet.Updating, ""
	default:
		g.Status, g.Detail = fleet.Unavailable, string(n.Status)
	}
	return g, nil
}

func warnings(n *types.Nodegroup) (all []string) {
	if n.Health != nil {
		for _, issue := range n.Health.Issues {
			all = append(all, fmt.Sprintf("EKS reports %s: %s", issue.Code, aws.ToString(issue.Message)))
		}
	}
	if n.NodeRepairConfig != nil && aws.ToBool(n.NodeRepairConfig.Enabled) {
		all = append(all, "EKS's node repair replaces instances without regard to jobs: turn it off")
	}
	return all
}

// progress follows the update that this provider last started on a group.
func (p *Provider) progress(ctx context.Context, name string) (fleet.Status, string, error) {
	started := p.started.Get(name)
	if started == "" {
		return fleet.Ready, "", nil
	}
	out, err := p.describeUpdate(ctx, &api.DescribeUpdateInput{Name: &p.cluster, NodegroupName: &name, UpdateId: &started})
	if err == nil && out.Update == nil {
		err = awsapi.ErrEmptyReply
	}
	switch {
	case err != nil:
		if err = faults.Explain("read the last update of "+title(name), err); fleet.FaultOf(err) != fleet.NotFound {
			return "", "", err
		}
	case out.Update.Status == types.UpdateStatusInProgress:
		return fleet.Updating, "", nil
	case out.Update.Status != types.UpdateStatusSuccessful:
		causes := []string{string(out.Update.Status)}
		for _, e := range out.Update.Errors {
			causes = append(causes, fmt.Sprintf("%s (%s)", aws.ToString(e.ErrorMessage), e.ErrorCode))
		}
		return fleet.Failed, strings.Join(causes, ": "), nil
	}
	p.started.Set(name, "")
	return fleet.Ready, "", nil
}
