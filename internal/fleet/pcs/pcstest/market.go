package pcstest

import (
	"slices"
	"time"
)

// Region is every stand-in's.
const Region = "us-east-1"

// What a group launches unless it says otherwise.
const (
	DefaultType = "c6i.xlarge"
	DefaultZone = Region + "a"
)

// InstanceType is what EC2 and the price list say of one.
type InstanceType struct {
	VCPUs    int
	OnDemand float64            // 0 if the price list lacks it
	Spot     map[string]float64 // by zone
}

// Instance is an EC2 instance with a group's tag.
type Instance struct {
	ID, Group, Address string
	Launched           time.Time
	// Ended is zero while it runs. Reclaimed says that a Spot interruption ended it.
	Ended     time.Time
	Reclaimed bool
}

// SetInstanceType adds an instance type, or changes its prices.
func (s *Server) SetInstanceType(name string, t InstanceType) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.types[name] = t
}

// SetInstances replaces the instances that EC2 lists besides the backend's.
func (s *Server) SetInstances(instances ...Instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.instances = instances
}

func (s *Server) allInstances() []Instance {
	if s.cluster.Backend == nil {
		return s.instances
	}
	return slices.Concat(s.cluster.Backend.Instances(), s.instances)
}

func subnetIn(zone string) string { return "subnet-" + zone }
