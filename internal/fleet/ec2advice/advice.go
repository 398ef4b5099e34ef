// Package ec2advice learns prices and instances from EC2 and AWS's price list,
// for any provider whose nodes are EC2 instances.
package ec2advice

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
)

// Group says what a group launches, and how its instances are known.
type Group struct {
	Tag           string // the value of the adviser's tag on its instances; empty if they aren't wanted
	InstanceTypes []string
	Subnets       []string
	Spot          bool
}

// Adviser caches what it learns, and keeps it while a service is denied or down.
type Adviser struct {
	now func() time.Time

	mu        sync.Mutex
	instances source[census]     // by tag
	zones     source[string]     // by subnet
	vcpus     source[int]        // by instance type
	spot      source[zonePrices] // by instance type
	onDemand  source[float64]    // by instance type
}

// New returns an adviser that tells groups' instances apart by a tag. It makes no call.
func New(settings aws.Config, tagKey string, now func() time.Time) *Adviser {
	// Each source backs off by itself, and a caller in a hurry wants the refusal at once.
	settings = awsapi.TryOnce(settings)
	ec2 := newEC2(settings, tagKey, now)
	return &Adviser{
		now: now,
		instances: source[census]{
			fetch: ec2.instances, every: 30 * time.Second, action: "ec2:DescribeInstances",
			without: "orphans and Spot interruptions go unseen",
		},
		zones: source[string]{
			fetch: ec2.zones, every: 24 * time.Hour, action: "ec2:DescribeSubnets",
			without: "the Spot price may be that of the region's dearest zone",
		},
		vcpus: source[int]{
			fetch: ec2.vcpus, every: 24 * time.Hour, action: "ec2:DescribeInstanceTypes",
			without: "a node's vCPUs are not confirmed",
		},
		spot: source[zonePrices]{
			fetch: ec2.spotPrices, every: 5 * time.Minute, action: "ec2:DescribeSpotPriceHistory",
			without: "the Spot price is the last known, if any",
		},
		onDemand: source[float64]{
			fetch: newPriceList(settings).onDemandPrices, every: 12 * time.Hour, action: "pricing:GetProducts",
			without: "the On-Demand price is the last known, if any",
		},
	}
}

// Advise refreshes what is due, and returns what is known of each group.
func (a *Adviser) Advise(ctx context.Context, groups map[string]Group) map[string]fleet.Advice {
	a.mu.Lock()
	defer a.mu.Unlock()
	var tags, types, spotTypes, spotSubnets []string
	for _, g := range groups {
		types = append(types, g.InstanceTypes...)
		if g.Tag != "" {
			tags = append(tags, g.Tag)
		}
		if g.Spot {
			spotTypes, spotSubnets = append(spotTypes, g.InstanceTypes...), append(spotSubnets, g.Subnets...)
		}
	}
	var calls sync.WaitGroup
	calls.Go(func() { a.instances.refresh(ctx, a.now, tags) })
	calls.Go(func() { a.zones.refresh(ctx, a.now, spotSubnets) })
	calls.Go(func() { a.vcpus.refresh(ctx, a.now, types) })
	calls.Go(func() { a.spot.refresh(ctx, a.now, spotTypes) })
	calls.Go(func() { a.onDemand.refresh(ctx, a.now, types) })
	calls.Wait()

	advice := make(map[string]fleet.Advice, len(groups))
	for name, g := range groups {
		advice[name] = a.of(g)
	}
	return advice
}

func (a *Adviser) of(g Group) fleet.Advice {
	seen := a.instances.known[g.Tag]
	advice := fleet.Advice{
		Price: largest(&a.onDemand, g.InstanceTypes), VCPUs: largest(&a.vcpus, g.InstanceTypes),
		Instances: seen.value.running, InstancesAt: seen.at, Interruptions: seen.value.interruptions,
		Problems: slices.Concat(a.onDemand.problems(g.InstanceTypes), a.vcpus.problems(g.InstanceTypes), a.instances.problems([]string{g.Tag})),
	}
	if len(g.InstanceTypes) == 0 {
		advice.Problems = append(advice.Problems, "AWS names no instance type for the group, so it has no price unless the policy sets one")
	}
	if !g.Spot {
		return advice
	}
	onDemand := advice.Price
	if advice.Price = a.spotPrice(g); onDemand > 0 {
		advice.SpotPercent = 100 * advice.Price / onDemand
	}
	problems := slices.Concat(a.spot.problems(g.InstanceTypes), a.zones.problems(g.Subnets))
	if advice.Price == 0 && len(problems) == 0 && len(g.InstanceTypes) > 0 {
		problems = append(problems, "EC2 lists no Spot price for the group's instance types in its subnets' zones")
	}
	advice.Problems = append(problems, advice.Problems...)
	return advice
}

// largest is zero unless every key is known, since the missing one may be the largest.
func largest[V int | float64](s *source[V], keys []string) (most V) {
	for _, key := range keys {
		e, known := s.known[key]
		if !known {
			return 0
		}
		most = max(most, e.value)
	}
	return most
}

// spotPrice passes over a type and zone with no price: EC2 doesn't sell it.
func (a *Adviser) spotPrice(g Group) (dearest float64) {
	var zones []string
	for _, subnet := range g.Subnets {
		zones = append(zones, a.zones.known[subnet].value)
	}
	anyZone := len(zones) == 0 || slices.Contains(zones, "")
	for _, instanceType := range g.InstanceTypes {
		for zone, price := range a.spot.known[instanceType].value {
			if anyZone || slices.Contains(zones, zone) {
				dearest = max(dearest, price)
			}
		}
	}
	return dearest
}
