package eks

import (
	"context"
	"math"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
)

// Update starts a change of the scaling config. It always carries the size that
// Auto Scaling has, or a higher one: EKS's own copy may be stale, and a lower
// size ends nodes without regard to disruption budgets.
func (p *Provider) Update(ctx context.Context, u fleet.Update) error {
	ctx, cancel := context.WithTimeout(ctx, awsapi.CallTimeout)
	defer cancel()

	managed, err := p.describe(ctx, u.Group)
	if err != nil {
		return fleet.BeforeWrite(err)
	}
	direct := u
	direct.Group = p.under.Get(u.Group)
	scaling, err := p.scaling.Read(ctx, []string{direct.Group})
	if err != nil {
		return fleet.BeforeWrite(err)
	}
	g := merge(managed, scaling.Groups[direct.Group])
	if err := u.Check(g, title(u.Group)); err != nil {
		return err
	}
	size := max(g.Size, u.To.Floor)
	if u.Resize != nil {
		size = u.Resize.To
	}
	if u.Strategy != "" || u.To.Floor < 0 || size < u.To.Floor || size > u.To.Ceiling || u.To.Ceiling < 1 || u.To.Ceiling > math.MaxInt32 {
		return fleet.Refuse(fleet.Invalid, "won't set %s to min %d, max %d, size %d, strategy %q", title(u.Group), u.To.Floor, u.To.Ceiling, size, u.Strategy)
	}
	// A lower size must take effect before a launch can succeed and take a job. And
	// EKS may see no change in a size that its stale copy already has.
	if size < g.Size || size > g.Size && size == managed.Size {
		p.started.Set(u.Group, "")
		return p.scaling.Update(ctx, direct)
	}
	if u.Protect {
		if err := p.scaling.Update(ctx, fleet.Update{Group: direct.Group, From: g.Limits, To: g.Limits, Protect: true}); err != nil {
			return err
		}
	}
	if g.Limits == u.To && g.Size == size {
		p.started.Set(u.Group, "")
		return nil
	}
	return p.begin(ctx, u, size)
}

func (p *Provider) begin(ctx context.Context, u fleet.Update, size int) error {
	out, err := p.updateGroup(ctx, &api.UpdateNodegroupConfigInput{
		ClusterName: &p.cluster, NodegroupName: &u.Group, ClientRequestToken: &u.Token,
		ScalingConfig: &types.NodegroupScalingConfig{
			MinSize: new(int32(u.To.Floor)), MaxSize: new(int32(u.To.Ceiling)), DesiredSize: new(int32(size)),
		},
	})
	if err == nil && out.Update == nil {
		err = awsapi.ErrEmptyReply
	}
	if err != nil {
		return faults.Explain("update "+title(u.Group), err)
	}
	p.started.Set(u.Group, aws.ToString(out.Update.Id))
	return nil
}

// Terminate ends one instance through the Auto Scaling group. It waits for an
// update of EKS's to end, which would put the size back.
func (p *Provider) Terminate(ctx context.Context, group, instance string) error {
	ctx, cancel := context.WithTimeout(ctx, awsapi.CallTimeout)
	defer cancel()
	managed, err := p.describe(ctx, group)
	if err != nil {
		return fleet.BeforeWrite(err)
	}
	if managed.Status == fleet.Updating {
		return fleet.Refuse(fleet.Conflict, "%s is being updated", title(group))
	}
	return p.scaling.Terminate(ctx, p.under.Get(group), instance)
}
