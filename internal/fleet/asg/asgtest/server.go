// Package asgtest is a stand-in for EC2 Auto Scaling, and for the parts of EC2
// that go with it: a loopback server for the unmodified SDK. Instances follow a
// group's size after a delay, and the stand-in picks its own victims whenever
// the real service would.
package asgtest

import (
	"cmp"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/pcs/pcstest"
)

// Options are what a stand-in starts with.
type Options struct {
	Groups []Group
	// Delay is the time that each step of an instance's life takes; default 20 ms.
	Delay time.Duration
	// PageSize, if set, cuts the list of groups into pages.
	PageSize int
	// Boot is called when an instance comes into service, and Halt when it has gone.
	Boot, Halt func(Instance)
}

// Group is an Auto Scaling group. It starts with Size instances in service.
type Group struct {
	Name string
	fleet.Limits
	Size      int
	Zones     int    // default 1
	Strategy  string // if set, the group is all Spot under a mixed instances policy
	Weighted  bool
	Policies  []string // names of scaling policies
	Protects  bool     // new instances are protected from scale-in
	Suspended []string // processes
	// Shortage, if set, is why every launch fails.
	Shortage string
}

// The states of an instance.
const (
	Pending     = "Pending"
	InService   = "InService"
	Terminating = "Terminating"
)

// Instance is one of a group's instances.
type Instance struct {
	ID, Group, Address string
	State              string
	Zone               int
	Protected          bool
	Launched           time.Time
}

// Host is the instance's host name, which starts its private DNS name.
func (i Instance) Host() string { return "ip-" + strings.ReplaceAll(i.Address, ".", "-") }

// Server is a running stand-in, and the handler of Auto Scaling, EC2 and the price list.
type Server struct {
	// Market answers for prices.
	Market *pcstest.Server

	t       testing.TB
	options Options
	url     string
	market  *httputil.ReverseProxy

	mu       sync.Mutex
	groups   []*group
	launched int
	victims  []string
	calls    map[string]int
	faults   []*Fault
}

type group struct {
	Group
	instances []*Instance
	failures  []time.Time
}

// Start serves the groups until the test ends.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	s := &Server{Market: pcstest.Start(t, pcstest.Cluster{}), t: t, options: o, calls: map[string]int{}}
	market, err := url.Parse(s.marketURL())
	if err != nil {
		t.Fatal(err)
	}
	s.market = httputil.NewSingleHostReverseProxy(market)
	for _, spec := range o.Groups {
		g := &group{Group: spec}
		g.Zones = max(g.Zones, 1)
		for range g.Size {
			i := s.launch(g)
			i.State = InService
			notify(o.Boot, *i)
		}
		s.groups = append(s.groups, g)
	}
	listener := httptest.NewServer(s)
	s.url = listener.URL
	var life sync.WaitGroup
	life.Go(func() {
		for {
			select {
			case <-time.After(cmp.Or(o.Delay, 20*time.Millisecond)):
				s.step()
			case <-t.Context().Done():
				return
			}
		}
	})
	t.Cleanup(func() {
		listener.Close()
		life.Wait()
	})
	return s
}

func (s *Server) marketURL() string {
	return strings.TrimPrefix(s.Market.Env()[0], "AWS_ENDPOINT_URL=")
}

// Env points an AWS SDK at the stand-in, and away from any real account.
func (s *Server) Env() []string {
	env := []string{"AWS_ENDPOINT_URL_AUTO_SCALING=" + s.url}
	for _, setting := range s.Market.Env() {
		env = append(env, strings.Replace(setting, s.marketURL(), s.url, 1))
	}
	return env
}

// Setenv puts Env in this process's environment until the test ends.
func (s *Server) Setenv() {
	for _, setting := range s.Env() {
		name, value, _ := strings.Cut(setting, "=")
		s.t.Setenv(name, value)
	}
}

// Group returns a group as it is now.
func (s *Server) Group(name string) Group {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(name).Group
}

// Edit changes a group as someone else would, with no check.
func (s *Server) Edit(name string, edit func(*Group)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.find(name).Group)
}

// Instances returns a group's instances, oldest first.
func (s *Server) Instances(name string) (instances []Instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, i := range s.find(name).instances {
		instances = append(instances, *i)
	}
	return instances
}

// Reclaim ends an instance as a Spot interruption does. The group replaces it.
func (s *Server) Reclaim(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, i := s.findInstance(id)
	i.State = Terminating
}

// Victims returns the instances that the stand-in itself chose to end.
func (s *Server) Victims() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.victims)
}

// Calls counts the requests so far for one action.
func (s *Server) Calls(action string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[action]
}

func (s *Server) find(name string) *group {
	if i := slices.IndexFunc(s.groups, func(g *group) bool { return g.Name == name }); i >= 0 {
		return s.groups[i]
	}
	return nil
}

func (s *Server) findInstance(id string) (*group, *Instance) {
	for _, g := range s.groups {
		for _, i := range g.instances {
			if i.ID == id {
				return g, i
			}
		}
	}
	return nil, nil
}

func notify(hook func(Instance), instances ...Instance) {
	for _, i := range instances {
		if hook != nil {
			hook(i)
		}
	}
}

// step moves every instance on by one state, and each group toward its size.
func (s *Server) step() {
	var booted, halted []Instance
	s.mu.Lock()
	for _, g := range s.groups {
		g.instances = slices.DeleteFunc(g.instances, func(i *Instance) bool {
			switch i.State {
			case Pending:
				i.State = InService
				booted = append(booted, *i)
			case Terminating:
				halted = append(halted, *i)
			}
			return i.State == Terminating
		})
		s.converge(g)
	}
	s.mu.Unlock()
	notify(s.options.Halt, halted...)
	notify(s.options.Boot, booted...)
}

func (s *Server) converge(g *group) {
	for _, i := range g.instances {
		if len(g.live()) > g.Size && !i.Protected {
			s.sacrifice(i)
		}
	}
	// Rebalancing is taken to pass over protection, which AWS doesn't rule out.
	if counts := g.zoneCounts(); slices.Max(counts)-slices.Min(counts) > 1 && !slices.Contains(g.Suspended, "AZRebalance") {
		live := g.live()
		s.sacrifice(live[slices.IndexFunc(live, func(i *Instance) bool { return counts[i.Zone] == slices.Max(counts) })])
	}
	for len(g.live()) < g.Size && !slices.Contains(g.Suspended, "Launch") {
		if g.Shortage != "" {
			g.failures = append(g.failures[max(0, len(g.failures)-9):], time.Now())
			return
		}
		s.launch(g)
	}
}

func (s *Server) sacrifice(i *Instance) {
	i.State, s.victims = Terminating, append(s.victims, i.ID)
}

func (s *Server) launch(g *group) *Instance {
	s.launched++
	counts := g.zoneCounts()
	i := &Instance{
		ID: fmt.Sprintf("i-%017x", s.launched), Group: g.Name, Address: fmt.Sprintf("10.0.%d.%d", s.launched/256, s.launched%256),
		State: Pending, Zone: slices.Index(counts, slices.Min(counts)), Protected: g.Protects, Launched: time.Now(),
	}
	g.instances = append(g.instances, i)
	return i
}

func (g *group) live() []*Instance {
	return slices.DeleteFunc(slices.Clone(g.instances), func(i *Instance) bool { return i.State == Terminating })
}

func (g *group) zoneCounts() []int {
	counts := make([]int, g.Zones)
	for _, i := range g.live() {
		counts[i.Zone]++
	}
	return counts
}
