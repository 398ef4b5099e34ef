package asgtest

import (
	"fmt"
	"slices"
	"time"

	"scalerd/internal/fleet/pcs/pcstest"
)

const distribution = "MixedInstancesPolicy.InstancesDistribution."

func stamp(name string, t time.Time) element {
	return leaf(name, t.UTC().Format("2006-01-02T15:04:05.000Z"))
}

func members[T any](name string, items []T, member func(T) element) element {
	list := tree(name)
	for _, item := range items {
		list.Children = append(list.Children, member(item))
	}
	return list
}

func (s *Server) describeGroups(r request) ([]element, string) {
	names := r.list("AutoScalingGroupNames.member")
	if len(names) > r.number("MaxRecords", 50) {
		return nil, "The number of group names that may be passed in is limited to 50"
	}
	groups := slices.DeleteFunc(slices.Clone(s.groups), func(g *group) bool { return names != nil && !slices.Contains(names, g.Name) })
	from := r.number("NextToken", 0)
	if size := s.options.PageSize; size > 0 && from+size < len(groups) {
		return []element{members("AutoScalingGroups", groups[from:from+size], (*group).describe), leaf("NextToken", from+size)}, ""
	}
	return []element{members("AutoScalingGroups", groups[from:], (*group).describe)}, ""
}

func (g *group) describe() element {
	zones := tree("AvailabilityZones")
	for zone := range g.Zones {
		zones.Children = append(zones.Children, leaf("member", pcstest.Region+string(rune('a'+zone))))
	}
	template := []element{leaf("LaunchTemplateId", "lt-1"), leaf("Version", "$Latest")}
	launch := tree("LaunchTemplate", template...)
	if g.Strategy != "" || g.Weighted {
		override := tree("member", leaf("InstanceType", pcstest.DefaultType))
		if g.Weighted {
			override.Children = append(override.Children, leaf("WeightedCapacity", 4))
		}
		launch = tree("MixedInstancesPolicy",
			tree("LaunchTemplate", tree("LaunchTemplateSpecification", template...), tree("Overrides", override)),
			tree("InstancesDistribution", leaf("OnDemandBaseCapacity", 0), leaf("OnDemandPercentageAboveBaseCapacity", 0), leaf("SpotAllocationStrategy", g.Strategy)))
	}
	return tree("member", leaf("AutoScalingGroupName", g.Name), zones, launch,
		leaf("MinSize", g.Floor), leaf("MaxSize", g.Ceiling), leaf("DesiredCapacity", g.Size), leaf("NewInstancesProtectedFromScaleIn", g.Protects),
		members("SuspendedProcesses", g.Suspended, func(name string) element { return tree("member", leaf("ProcessName", name)) }),
		members("Instances", g.instances, func(i *Instance) element {
			return tree("member", leaf("InstanceId", i.ID), leaf("LifecycleState", i.State), leaf("ProtectedFromScaleIn", i.Protected))
		}))
}

func describeActivities(g *group, _ request) ([]element, string) {
	newestFirst := slices.Clone(g.failures)
	slices.Reverse(newestFirst)
	return []element{members("Activities", newestFirst, func(at time.Time) element {
		return tree("member", stamp("StartTime", at), stamp("EndTime", at), leaf("StatusCode", "Failed"),
			leaf("StatusMessage", g.Shortage), leaf("Description", "Launching a new EC2 instance.  Status Reason: "+g.Shortage))
	})}, ""
}

func describePolicies(g *group, _ request) ([]element, string) {
	return []element{members("ScalingPolicies", g.Policies, func(name string) element {
		return tree("member", leaf("PolicyName", name), leaf("Enabled", true))
	})}, ""
}

func describeSchedule(*group, request) ([]element, string) {
	return []element{tree("ScheduledUpdateGroupActions")}, ""
}

// updateGroup moves the size into new limits unless it is given with them.
func updateGroup(g *group, r request) ([]element, string) {
	floor, ceiling := r.number("MinSize", g.Floor), r.number("MaxSize", g.Ceiling)
	size := r.number("DesiredCapacity", min(max(g.Size, floor), ceiling))
	strategy := r.Get(distribution + "SpotAllocationStrategy")
	switch {
	case floor < 0 || floor > ceiling:
		return nil, fmt.Sprintf("Max bound, %d, must be greater than or equal to min bound, %d", ceiling, floor)
	case size < floor || size > ceiling:
		return nil, fmt.Sprintf("Desired capacity:%d must be between the specified min size:%d and max size:%d", size, floor, ceiling)
	case strategy != "" && g.Strategy == "":
		return nil, "A mixed instances policy needs a launch template"
	case strategy != "":
		g.Strategy = strategy
	}
	g.Floor, g.Ceiling, g.Size = floor, ceiling, size
	if r.Has("NewInstancesProtectedFromScaleIn") {
		g.Protects = r.Get("NewInstancesProtectedFromScaleIn") == "true"
	}
	return nil, ""
}

func setProtection(g *group, r request) ([]element, string) {
	ids := r.list("InstanceIds.member")
	chosen := slices.DeleteFunc(g.live(), func(i *Instance) bool { return i.State != InService || !slices.Contains(ids, i.ID) })
	if len(ids) > 50 || len(chosen) != len(ids) {
		return nil, "At most 50 instances may be given, and all must be in service in the group"
	}
	for _, i := range chosen {
		i.Protected = r.Get("ProtectedFromScaleIn") == "true"
	}
	return nil, ""
}

func suspendProcesses(g *group, r request) ([]element, string) {
	g.Suspended = slices.Concat(g.Suspended, r.list("ScalingProcesses.member"))
	return nil, ""
}

// terminate lowers the size at every call, even for an instance that is already going.
func (s *Server) terminate(r request) ([]element, string) {
	g, i := s.findInstance(r.Get("InstanceId"))
	if i == nil {
		return nil, "Instance Id not found - No managed instance found for instance ID: " + r.Get("InstanceId")
	}
	if r.Get("ShouldDecrementDesiredCapacity") == "true" {
		if g.Size <= g.Floor {
			return nil, "Terminating instance without replacement will violate group's min size constraint."
		}
		g.Size--
	}
	i.State = Terminating
	return []element{tree("Activity", leaf("StatusCode", "InProgress"))}, ""
}

// describeInstances doesn't show a pending instance yet, as EC2 may not.
func (s *Server) describeInstances(r request) ([]element, string) {
	wanted := r.list("Filter.1.Value")
	if len(wanted) > 200 {
		return nil, "The maximum number of filter values specified on a single call is 200"
	}
	var found []*Instance
	for _, g := range s.groups {
		for _, i := range g.live() {
			if i.State != Pending && (slices.Contains(wanted, i.ID) || slices.Contains(wanted, g.Name)) {
				found = append(found, i)
			}
		}
	}
	return []element{members("reservationSet", found, func(i *Instance) element {
		return tree("item", tree("instancesSet", tree("item",
			leaf("instanceId", i.ID), leaf("privateIpAddress", i.Address), leaf("privateDnsName", i.Host()+".ec2.internal"),
			stamp("launchTime", i.Launched), tree("instanceState", leaf("name", "running")),
			tree("tagSet", tree("item", leaf("key", "aws:autoscaling:groupName"), leaf("value", i.Group))))))
	})}, ""
}

func describeTemplate(*Server, request) ([]element, string) {
	return []element{tree("launchTemplateVersionSet", tree("item", tree("launchTemplateData", leaf("instanceType", pcstest.DefaultType))))}, ""
}
