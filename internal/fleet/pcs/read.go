package pcs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	api "github.com/aws/aws-sdk-go-v2/service/pcs"
	"github.com/aws/aws-sdk-go-v2/service/pcs/types"
	"golang.org/x/sync/errgroup"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
	"scalerd/internal/fleet/ec2advice"
)

const (
	largestPage = 100
	// concurrentGets is modest because PCS publishes no rate limits.
	concurrentGets = 4
)

// member is a group of the cluster, whether or not it was asked for.
type member struct {
	id, name string
	fleet.Group
	launches ec2advice.Group
}

// Read returns the groups with the given names or ids.
func (p *Provider) Read(ctx context.Context, names []string) (fleet.Fleet, error) {
	ctx, cancel := context.WithTimeout(ctx, awsapi.CallTimeout)
	defer cancel()

	f, err := p.readCluster(ctx)
	if err != nil {
		return fleet.Fleet{}, err
	}
	members, err := p.readMembers(ctx)
	if err != nil {
		return fleet.Fleet{}, err
	}
	p.rememberLaunches(members)
	askedAs := map[string]string{}
	f.Groups = make(map[string]fleet.Group, len(names))
	for _, name := range names {
		f.Groups[name] = p.pick(members, name, askedAs)
	}
	ceilings := p.rememberCeilings(members)
	for _, m := range members {
		if _, asked := askedAs[m.id]; asked {
			continue
		}
		ceiling, known := ceilings[m.id]
		f.Unnamed += ceiling
		if !known {
			f.Uncounted = m.Err
		}
		if m.Status == fleet.Updating && f.Busy == "" {
			f.Busy = fmt.Sprintf("PCS is updating group %s", m.name)
		}
	}
	return f, nil
}

// pick finds a group by name or id, and notes in askedAs that it is taken.
func (p *Provider) pick(members []member, name string, askedAs map[string]string) fleet.Group {
	i := slices.IndexFunc(members, func(m member) bool { return m.name == name || m.id == name })
	if i < 0 {
		var others []string
		for _, m := range members {
			others = append(others, m.name)
		}
		return fleet.Group{Err: fleet.Refuse(fleet.NotFound,
			"PCS cluster %s has no group %s: its groups are [%s]", p.cluster, name, strings.Join(others, ", "))}
	}
	if first, asked := askedAs[members[i].id]; asked && first != name {
		return fleet.Group{Err: fleet.Refuse(fleet.Invalid,
			"%s and %s are the same PCS group: remove one from the policy", first, name)}
	}
	askedAs[members[i].id] = name
	return members[i].Group
}

// rememberCeilings returns the last ceiling seen of each member that has ever
// been read, by id.
func (p *Provider) rememberCeilings(members []member) map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	ceilings := make(map[string]int, len(members))
	for _, m := range members {
		if m.Err == nil {
			ceilings[m.id] = m.Ceiling
		} else if last, seen := p.lastCeilings[m.id]; seen {
			ceilings[m.id] = last
		}
	}
	p.lastCeilings = ceilings
	return ceilings
}

// readCluster returns a fleet with only what the cluster itself decides.
func (p *Provider) readCluster(ctx context.Context) (fleet.Fleet, error) {
	out, err := p.client.GetCluster(ctx, &api.GetClusterInput{ClusterIdentifier: &p.cluster})
	if err == nil && out.Cluster == nil {
		err = awsapi.ErrEmptyReply
	}
	if err != nil {
		return fleet.Fleet{}, explain("read PCS cluster "+p.cluster, err)
	}
	f := fleet.Fleet{NodeLimit: nodeLimit(out.Cluster.Size)}
	if status := out.Cluster.Status; status != types.ClusterStatusActive {
		f.Busy = fmt.Sprintf("PCS cluster %s is %s", p.cluster, describe(string(status), out.Cluster.ErrorInfo))
	}
	return f, nil
}

// nodeLimit leaves the limit of a size that it doesn't know for PCS to enforce.
func nodeLimit(size types.Size) int {
	switch size {
	case types.SizeSmall:
		return 32
	case types.SizeMedium:
		return 512
	case types.SizeLarge:
		return 2048
	default:
		return 0
	}
}

// readMembers lists the groups and gets each, since a listing has no limits.
func (p *Provider) readMembers(ctx context.Context) ([]member, error) {
	var members []member
	pages := api.NewListComputeNodeGroupsPaginator(p.client,
		&api.ListComputeNodeGroupsInput{ClusterIdentifier: &p.cluster, MaxResults: aws.Int32(largestPage)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain("list the groups of PCS cluster "+p.cluster, err)
		}
		for _, g := range page.ComputeNodeGroups {
			if g.Status != types.ComputeNodeGroupStatusDeleted {
				members = append(members, member{
					id: aws.ToString(g.Id), name: aws.ToString(g.Name), Group: fleet.Group{Status: status(g.Status)},
				})
			}
		}
	}

	var gets errgroup.Group
	gets.SetLimit(concurrentGets)
	for i := range members {
		m := &members[i]
		gets.Go(func() error {
			if got, err := p.get(ctx, m.id); err != nil {
				m.Err = explain("read PCS group "+m.name, err)
			} else {
				m.Group, m.launches = got.Group, got.launches
			}
			return nil
		})
	}
	err := gets.Wait()
	return slices.DeleteFunc(members, deletedSinceListed), err
}

func deletedSinceListed(m member) bool {
	_, gone := errors.AsType[*types.ResourceNotFoundException](m.Err)
	return gone
}

func (p *Provider) get(ctx context.Context, nameOrID string) (member, error) {
	out, err := p.client.GetComputeNodeGroup(ctx,
		&api.GetComputeNodeGroupInput{ClusterIdentifier: &p.cluster, ComputeNodeGroupIdentifier: &nameOrID})
	if err != nil {
		return member{}, err
	}
	g := out.ComputeNodeGroup
	if g == nil || g.ScalingConfiguration == nil {
		return member{}, awsapi.ErrEmptyReply
	}
	m := member{id: aws.ToString(g.Id), name: aws.ToString(g.Name), launches: launchesOf(g)}
	m.Floor = int(g.ScalingConfiguration.MinInstanceCount)
	m.Ceiling = int(g.ScalingConfiguration.MaxInstanceCount)
	m.Status = status(g.Status)
	if m.Status == fleet.Failed || m.Status == fleet.Unavailable {
		m.Detail = describe(string(g.Status), g.ErrorInfo)
	}
	if m.Spot = g.PurchaseOption == types.PurchaseOptionSpot; m.Spot {
		m.Strategy = string(types.SpotAllocationStrategyPriceCapacityOptimized) // PCS's default
		if g.SpotOptions != nil && g.SpotOptions.AllocationStrategy != "" {
			m.Strategy = string(g.SpotOptions.AllocationStrategy)
		}
	}
	return m, nil
}

func status(s types.ComputeNodeGroupStatus) fleet.Status {
	switch s {
	case types.ComputeNodeGroupStatusActive:
		return fleet.Ready
	case types.ComputeNodeGroupStatusUpdating:
		return fleet.Updating
	case types.ComputeNodeGroupStatusUpdateFailed:
		return fleet.Failed
	default:
		return fleet.Unavailable
	}
}

// describe puts a status and PCS's reasons for it on one line.
func describe(status string, reasons []types.ErrorInfo) string {
	parts := []string{status}
	for _, r := range reasons {
		parts = append(parts, fmt.Sprintf("%s (%s)", aws.ToString(r.Message), aws.ToString(r.Code)))
	}
	return strings.Join(parts, ": ")
}
