package ec2advice

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
)

const largestEC2Page = 1000

type call[In, Out any] func(context.Context, *In, ...func(*ec2.Options)) (*Out, error)

// ec2Calls holds methods and not the client, and does without the SDK's
// paginators. Once the client's type can be reached from an interface, the
// linker keeps all of EC2's operations, which doubles the binary.
type ec2Calls struct {
	describeInstances call[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput]
	describeSubnets   call[ec2.DescribeSubnetsInput, ec2.DescribeSubnetsOutput]
	describeTypes     call[ec2.DescribeInstanceTypesInput, ec2.DescribeInstanceTypesOutput]
	describePrices    call[ec2.DescribeSpotPriceHistoryInput, ec2.DescribeSpotPriceHistoryOutput]

	tagKey string
	now    func() time.Time
}

func newEC2(settings aws.Config, tagKey string, now func() time.Time) *ec2Calls {
	c := ec2.NewFromConfig(settings)
	return &ec2Calls{c.DescribeInstances, c.DescribeSubnets, c.DescribeInstanceTypes, c.DescribeSpotPriceHistory, tagKey, now}
}

// filter asks by filter where an id would do, since one unknown id fails a whole call.
func filter(name string, values []string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}

// census is a group's instances. EC2 lists a terminated one for about an hour.
type census struct {
	running       []fleet.Instance
	interruptions []time.Time
}

func (e *ec2Calls) instances(ctx context.Context, tags []string) (map[string]census, error) {
	found := map[string]census{}
	for _, tag := range tags {
		found[tag] = census{}
	}
	err := awsapi.EachPage(func(token *string) (*string, error) {
		out, err := e.describeInstances(ctx, &ec2.DescribeInstancesInput{
			Filters: filter("tag:"+e.tagKey, tags), MaxResults: aws.Int32(largestEC2Page), NextToken: token,
		})
		if err != nil {
			return nil, err
		}
		if out.Reservations == nil { // the SDK takes a body that is not EC2's for an empty one
			return nil, errors.New("the reply has no list of instances")
		}
		for _, r := range out.Reservations {
			for i := range r.Instances {
				tag := tagValue(r.Instances[i].Tags, e.tagKey)
				found[tag] = found[tag].with(&r.Instances[i])
			}
		}
		return out.NextToken, nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func tagValue(tags []types.Tag, key string) string {
	for _, tag := range tags {
		if aws.ToString(tag.Key) == key {
			return aws.ToString(tag.Value)
		}
	}
	return ""
}

func (c census) with(i *types.Instance) census {
	switch {
	case i.State != nil && (i.State.Name == types.InstanceStateNamePending || i.State.Name == types.InstanceStateNameRunning):
		c.running = append(c.running, fleet.Instance{
			ID: aws.ToString(i.InstanceId), Address: aws.ToString(i.PrivateIpAddress), Launched: aws.ToTime(i.LaunchTime),
		})
	case i.StateReason != nil && strings.HasPrefix(aws.ToString(i.StateReason.Code), "Server.SpotInstance"):
		c.interruptions = append(c.interruptions, endedAt(i))
	}
	return c
}

// endedAt reads "Service initiated (2026-11-24 18:30:00 GMT)". That text may be
// empty, and the launch is then the only time that stays the same between reads.
func endedAt(i *types.Instance) time.Time {
	_, stamp, _ := strings.Cut(aws.ToString(i.StateTransitionReason), "(")
	if at, err := time.Parse(time.DateTime+" MST)", stamp); err == nil {
		return at
	}
	return aws.ToTime(i.LaunchTime)
}

func (e *ec2Calls) zones(ctx context.Context, subnets []string) (map[string]string, error) {
	zones := map[string]string{}
	return zones, awsapi.EachPage(func(token *string) (*string, error) {
		out, err := e.describeSubnets(ctx, &ec2.DescribeSubnetsInput{Filters: filter("subnet-id", subnets), NextToken: token})
		if err != nil {
			return nil, err
		}
		for _, s := range out.Subnets {
			zones[aws.ToString(s.SubnetId)] = aws.ToString(s.AvailabilityZone)
		}
		return out.NextToken, nil
	})
}

func (e *ec2Calls) vcpus(ctx context.Context, instanceTypes []string) (map[string]int, error) {
	vcpus := map[string]int{}
	return vcpus, awsapi.EachPage(func(token *string) (*string, error) {
		out, err := e.describeTypes(ctx, &ec2.DescribeInstanceTypesInput{Filters: filter("instance-type", instanceTypes), NextToken: token})
		if err != nil {
			return nil, err
		}
		for _, t := range out.InstanceTypes {
			if t.VCpuInfo != nil && aws.ToInt32(t.VCpuInfo.DefaultVCpus) > 0 {
				vcpus[string(t.InstanceType)] = int(*t.VCpuInfo.DefaultVCpus)
			}
		}
		return out.NextToken, nil
	})
}

// zonePrices are an instance type's Spot prices, by zone.
type zonePrices map[string]float64

// spotPrices asks for the history since now, which holds the prices in force.
func (e *ec2Calls) spotPrices(ctx context.Context, instanceTypes []string) (map[string]zonePrices, error) {
	in := ec2.DescribeSpotPriceHistoryInput{
		StartTime: new(e.now()), ProductDescriptions: []string{"Linux/UNIX", "Linux/UNIX (Amazon VPC)"},
		Filters: filter("instance-type", instanceTypes), MaxResults: aws.Int32(largestEC2Page),
	}
	type offer struct{ instanceType, zone string }
	changed := map[offer]time.Time{}
	prices := map[string]zonePrices{}
	err := awsapi.EachPage(func(token *string) (*string, error) {
		in.NextToken = token
		out, err := e.describePrices(ctx, &in)
		if err != nil {
			return nil, err
		}
		for _, p := range out.SpotPriceHistory {
			o, at := offer{string(p.InstanceType), aws.ToString(p.AvailabilityZone)}, aws.ToTime(p.Timestamp)
			price := parsePrice(aws.ToString(p.SpotPrice))
			if price == 0 || at.Before(changed[o]) {
				continue
			}
			if prices[o.instanceType] == nil {
				prices[o.instanceType] = zonePrices{}
			}
			changed[o], prices[o.instanceType][o.zone] = at, price
		}
		return out.NextToken, nil
	})
	if err != nil {
		return nil, err // the lost page may hold the dearest zone
	}
	return prices, nil
}
