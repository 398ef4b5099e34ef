// Package gcetest is a stand-in for Compute Engine's sole-tenant node groups.
// Where Google's documents leave a case open it is harsh: deleting a host ends
// the VMs on it.
package gcetest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"

	"scalerd/internal/config"
	"scalerd/internal/fleet/gcpapi/gcptest"
	"scalerd/internal/fleet/standin"
)

// Where every stand-in's groups are.
const (
	Project = "research"
	Zone    = "us-central1-a"
)

// Group is a node group, in hosts.
type Group struct {
	Name       string
	Mode       string // OFF if empty
	Min, Max   int
	Hosts      int
	VMsPerHost int
}

// Server is a running stand-in.
type Server struct {
	*standin.Desk
	Env []string // points a client at it

	groups     map[string]*group
	operations map[string]*compute.Operation // by name, which is the request id
	failure    string                        // for the next operation
	lost       []string
	serial     int
}

type group struct {
	Group
	hosts    []*compute.NodeGroupNode
	revision int
	busy     bool
}

// Start serves the groups until the test ends. Each operation takes at least so long.
func Start(t testing.TB, takes time.Duration, groups ...Group) *Server {
	t.Helper()
	s := &Server{Desk: standin.NewDesk(t, takes), groups: map[string]*group{}, operations: map[string]*compute.Operation{}}
	for _, spec := range groups {
		spec.Mode = cmp.Or(spec.Mode, "OFF")
		s.groups[spec.Name] = &group{Group: spec}
		s.addHosts(s.groups[spec.Name], max(spec.Hosts, spec.Min), "READY")
	}
	const zone = "/compute/v1/projects/" + Project + "/zones/" + Zone
	mux := http.NewServeMux()
	mux.Handle("GET "+zone+"/nodeGroups/{name}", onGroup(s, "compute.nodeGroups.get", s.get))
	mux.Handle("POST "+zone+"/nodeGroups/{name}/listNodes", onGroup(s, "compute.nodeGroups.get", s.listNodes))
	mux.Handle("PATCH "+zone+"/nodeGroups/{name}", write(s, "compute.nodeGroups.update", s.patch))
	mux.Handle("POST "+zone+"/nodeGroups/{name}/addNodes", write(s, "compute.nodeGroups.addNodes", s.addNodes))
	mux.Handle("POST "+zone+"/nodeGroups/{name}/deleteNodes", write(s, "compute.nodeGroups.deleteNodes", s.deleteNodes))
	mux.Handle("GET "+zone+"/operations/{name}", standin.Handle(s.Desk, "compute.zoneOperations.get", refusal, s.operation))
	url, env := gcptest.Serve(t, mux)
	s.Env = append(env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE="+url+"/compute/v1/")
	return s
}

// Group returns a group as it is now.
func (s *Server) Group(name string) Group {
	s.Lock()
	defer s.Unlock()
	g := s.groups[name].Group
	g.Hosts = len(s.groups[name].hosts)
	return g
}

// SetAutoscaler changes a group as a person at the console would.
func (s *Server) SetAutoscaler(name string, least, most int) {
	s.Lock()
	defer s.Unlock()
	s.setAutoscaler(s.groups[name], least, most)
}

// FailNext makes the next operation end with an error code, changing nothing.
func (s *Server) FailNext(code string) {
	s.Lock()
	defer s.Unlock()
	s.failure = code
}

// Lost returns the VMs that ended with their host.
func (s *Server) Lost() []string {
	s.Lock()
	defer s.Unlock()
	return slices.Clone(s.lost)
}

// CreateVM puts a VM on the last host with room. An autoscaler adds one if need be.
func (s *Server) CreateVM(name, vm string) error {
	s.Lock()
	defer s.Unlock()
	g := s.groups[name]
	for {
		for _, host := range slices.Backward(g.hosts) {
			if host.Status == "READY" && len(host.Instances) < g.VMsPerHost {
				host.Instances = append(host.Instances, vm)
				return nil
			}
		}
		if g.Mode == "OFF" || len(g.hosts) >= g.Max {
			return errors.New("no feasible nodes found for the instance")
		}
		s.addHosts(g, 1, "READY")
	}
}

// DeleteVM removes a VM, if it exists.
func (s *Server) DeleteVM(name, vm string) {
	s.Lock()
	defer s.Unlock()
	g := s.groups[name]
	for _, host := range g.hosts {
		host.Instances = slices.DeleteFunc(host.Instances, func(other string) bool { return other == vm })
	}
	s.autoscale(g)
}

func (s *Server) setAutoscaler(g *group, least, most int) {
	g.Min, g.Max = least, most
	g.revision++
	s.autoscale(g)
}

func (s *Server) autoscale(g *group) {
	if g.Mode != "OFF" {
		s.addHosts(g, g.Min-len(g.hosts), "READY")
	}
	surplus := len(g.hosts) - g.Min
	g.hosts = slices.DeleteFunc(g.hosts, func(host *compute.NodeGroupNode) bool {
		goes := g.Mode == "ON" && surplus > 0 && len(host.Instances) == 0
		if goes {
			surplus--
		}
		return goes
	})
}

func (s *Server) addHosts(g *group, n int, status string) {
	for range n {
		s.serial++
		g.hosts = append(g.hosts, &compute.NodeGroupNode{Name: fmt.Sprintf("%s-h%03d", g.Name, s.serial), Status: status})
	}
	if len(g.hosts) > config.MaxGCEHosts {
		s.T.Errorf("group %s has %d hosts", g.Name, len(g.hosts))
	}
}
