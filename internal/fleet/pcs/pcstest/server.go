// Package pcstest is a stand-in for AWS PCS, and for the parts of EC2 and the
// price list that go with it: a loopback server that speaks their wire
// protocols to the unmodified SDK. It follows AWS's documents, and what they
// leave open is a switch in Unknowns.
package pcstest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"scalerd/internal/fleet"
)

// Cluster is what a stand-in starts with.
type Cluster struct {
	Name   string
	Size   string // SMALL if empty
	Groups []Group
	// Others are the names of the account's other clusters.
	Others []string
	// UpdateTakes is how long a group stays UPDATING, at the least.
	UpdateTakes time.Duration
	// PageSize, if set, cuts listings shorter than the caller asked for.
	PageSize int
	Backend  Backend // may be nil
	Unknowns
}

// Group is a compute node group. Its nodes are NAME-1 to NAME-Ceiling at first.
type Group struct {
	Name string
	fleet.Limits
	Spot     bool
	Strategy string
	Status   string // ACTIVE if empty
	// InstanceTypes and Zones default to DefaultType and DefaultZone.
	InstanceTypes, Zones []string
}

// Call is a request that the stand-in has received.
type Call struct {
	At        time.Time
	Operation Operation
	Group     string // by name, if the request was for one that exists
	// The rest is for updates.
	Token    string
	Limits   *fleet.Limits
	Strategy string
	Started  bool // false if it was refused, or repeated an earlier one
}

// Server is a running stand-in.
type Server struct {
	t       testing.TB
	url     string
	closed  chan struct{}
	updates sync.WaitGroup
	backend sync.Mutex // one change at a time

	mu       sync.Mutex
	cluster  Cluster
	status   string
	groups   []*group
	calls    []Call
	faults   []*Fault
	replies  map[string]groupReply // by idempotency token
	gate     chan struct{}         // updates end once it is closed
	failures []errorInfo           // for the next updates

	types     map[string]InstanceType
	instances []Instance
}

type group struct {
	Group
	id      string
	indexes []int // of its nodes, ascending
	errors  []errorInfo
}

// ClusterID is the id of every stand-in's cluster.
const ClusterID = "pcs_cluster001"

// Start serves the cluster until the test ends. An update that carries a launch
// setting, which would replace running nodes, fails the test.
func Start(t testing.TB, c Cluster) *Server {
	t.Helper()
	c.Size = cmp.Or(c.Size, "SMALL")
	s := &Server{
		t: t, closed: make(chan struct{}), cluster: c, status: active,
		replies: map[string]groupReply{}, gate: make(chan struct{}),
		types: map[string]InstanceType{DefaultType: {VCPUs: 4, OnDemand: 0.17, Spot: map[string]float64{DefaultZone: 0.068}}},
	}
	close(s.gate)
	for i, g := range c.Groups {
		g.Status = cmp.Or(g.Status, active)
		if g.InstanceTypes == nil {
			g.InstanceTypes = []string{DefaultType}
		}
		if g.Zones == nil {
			g.Zones = []string{DefaultZone}
		}
		s.groups = append(s.groups, &group{Group: g, id: fmt.Sprintf("pcs_group%05d", i+1), indexes: grow(nil, g.Ceiling)})
	}
	listener := httptest.NewServer(http.HandlerFunc(s.serve))
	s.url = listener.URL
	t.Cleanup(func() {
		close(s.closed)
		listener.Close()
		s.updates.Wait()
	})
	return s
}

// Env points an AWS SDK at the stand-in, and away from any real account.
func (s *Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.url,
		"AWS_ENDPOINT_URL_PCS=" + s.url,
		"AWS_ENDPOINT_URL_EC2=" + s.url,
		"AWS_ENDPOINT_URL_PRICING=" + s.url,
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=dummy",
		"AWS_SECRET_ACCESS_KEY=dummy",
		"AWS_SESSION_TOKEN=",
		"AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// Setenv puts Env in this process's environment until the test ends.
func (s *Server) Setenv() {
	for _, setting := range s.Env() {
		name, value, _ := strings.Cut(setting, "=")
		s.t.Setenv(name, value)
	}
}

// Calls returns the requests so far for one operation, oldest first.
func (s *Server) Calls(op Operation) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c Call) bool { return c.Operation != op })
}

// Group returns a group as it is now.
func (s *Server) Group(name string) Group {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(name).Group
}

// GroupID returns a group's id.
func (s *Server) GroupID(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(name).id
}

// SetClusterStatus changes the cluster's status.
func (s *Server) SetClusterStatus(status string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status = status
}

func (s *Server) find(nameOrID string) *group {
	for _, g := range s.groups {
		if g.Name == nameOrID || g.id == nameOrID {
			return g
		}
	}
	return nil
}
